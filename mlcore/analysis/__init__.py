"""Analyses of a trained run. Each returns numbers, never a figure."""
