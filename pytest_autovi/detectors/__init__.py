"""Statistics that several faults share, each taken alike of the real plot and of every null."""
