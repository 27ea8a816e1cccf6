"""The gate engine, which every helper, fixture call and YAML test goes through."""
