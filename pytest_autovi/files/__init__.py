"""A data file and what to make of its columns -> a check, for the command, gates and the page."""
