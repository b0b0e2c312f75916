"""Evidence of which rows each step learned from."""
