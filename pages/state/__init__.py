"""The workspace of each session."""
