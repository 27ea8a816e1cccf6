"""How the gates and baselines differ from those of another commit, and whether that makes them easier."""
