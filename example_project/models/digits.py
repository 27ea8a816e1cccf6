"""Which digit is in an 8 by 8 image? A model of ten classes."""

from sklearn.datasets import load_digits
from sklearn.linear_model import LogisticRegression

from . import WORSE_MODEL


def load():
    pixels, digit = load_digits(return_X_y=True)
    return pixels / 16, digit


def build():
    # The worse model is regularised too hard. It still clears the fixed floors, but not its baseline.
    return LogisticRegression(C=0.02 if WORSE_MODEL else 10, tol=1e-8, max_iter=2000)
