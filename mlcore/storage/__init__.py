"""Runs on disk: the stored format, and the history of them."""
