"""Long simulations and timings. Run `benchmarks.accuracy` or `benchmarks.speed`."""
