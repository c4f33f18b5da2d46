"""Data files and gate files -> models to check. One reader serves every door."""
