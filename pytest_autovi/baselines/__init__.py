"""Comparing a model with its own past: the stored file, drift, and no-worse."""
