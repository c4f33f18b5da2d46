"""What is wrong, and where. The test has found that something is; this names it."""
