"""What users ask for: metrics, gates and the YAML file. Nothing here imports NumPy."""
