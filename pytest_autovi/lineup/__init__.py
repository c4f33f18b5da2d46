"""The test: null draws, the p-value, severity and findings."""
