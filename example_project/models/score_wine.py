"""Stands in for a scoring job in R, Spark or SQL: all that the gates see of it is results/wine.csv."""

from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.datasets import load_wine
from sklearn.model_selection import cross_val_predict
from sklearn.naive_bayes import GaussianNB

if __name__ == "__main__":
    wine = load_wine()
    names = np.array(["A", "B", "C"])
    new, old = (cross_val_predict(GaussianNB(), wine.data[:, :width], wine.target) for width in (13, 6))
    table = pd.DataFrame(
        {"cultivar": names[wine.target], "predicted": names[new], "in_production": names[old]}
    )
    table.to_csv(Path(__file__).parents[1] / "results" / "wine.csv", index_label="sample")
