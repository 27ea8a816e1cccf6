"""The public functions. They read their arguments, and leave the rest to the gate engine."""
