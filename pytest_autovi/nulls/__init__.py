"""Null models: the residuals that a model would have if it were right."""
