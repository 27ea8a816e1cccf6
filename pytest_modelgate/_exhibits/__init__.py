"""What the report draws, reduced to a size that does not depend on the rows."""
