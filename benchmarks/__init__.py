"""Speed and accuracy benchmarks. docs/benchmarks.md gives their methods and results."""
