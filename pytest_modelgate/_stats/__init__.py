"""What one pass collects, how it merges, and the arithmetic of noise. Nothing here knows a metric by name."""
