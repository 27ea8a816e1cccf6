"""Which digit is in a noisy scan? Each image is scanned five times, so its rows belong together."""

import numpy as np
from sklearn.datasets import load_digits
from sklearn.ensemble import RandomForestClassifier

from . import WORSE_MODEL


def load():
    pixels, digit = load_digits(return_X_y=True)
    image = np.repeat(np.arange(len(digit)), 5)
    noise = np.random.RandomState(0).randint(-3, 4, (len(image), 64))
    return pixels[image] + noise, digit[image], image


def build(seed):
    # The worse model has shallow trees.
    return RandomForestClassifier(20, max_depth=6 if WORSE_MODEL else None, random_state=seed)
