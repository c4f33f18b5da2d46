"""Today's tally beside a baseline: what the drift and no-worse checks share."""
