"""Column profiles, derived columns, privacy limits and the sample datasets."""
