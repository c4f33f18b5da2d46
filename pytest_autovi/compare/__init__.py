"""A baseline, which is a table of sums, and today's rows beside it."""
