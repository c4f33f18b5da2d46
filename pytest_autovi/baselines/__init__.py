"""The stored baseline: its tables, its file and migrations, and the history of nights."""
