"""The only code that imports pytest."""
