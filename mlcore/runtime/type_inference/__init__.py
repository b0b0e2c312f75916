"""Inference of each column's type and format."""
