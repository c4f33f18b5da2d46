"""Statistics of a plot, each taken alike of the real plot and of every null."""
