"""Each metric, with its facts beside its arithmetic. Importing this does not import NumPy."""
