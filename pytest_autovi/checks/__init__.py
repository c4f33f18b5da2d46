"""The checks, each of which puts the pieces below it together."""
