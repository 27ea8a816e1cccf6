"""Validation of the training: splits, cross-validation, selection and leakage."""
