"""Metrics that score many bootstrap resamples at once, and their confidence intervals."""
