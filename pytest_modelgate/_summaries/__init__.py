"""Mergeable summaries of rows, which are all that the built-in metrics read."""
