"""Frames, formulas and files -> aligned columns. Nothing here knows a model."""
