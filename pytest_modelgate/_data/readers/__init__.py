"""Files as tables. Only these modules know a file format."""
