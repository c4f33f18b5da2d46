"""Simulate plots, train the network and export it: `python -m tflite_models.training`."""
