"""Each metric's formula, written once for the value and for its resamples."""
