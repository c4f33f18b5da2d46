"""Long simulations and timings: `python -m benchmarks.accuracy` and `python -m benchmarks.speed`."""
