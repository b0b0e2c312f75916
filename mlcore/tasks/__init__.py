"""Task types, with their metrics, baselines and outputs."""
