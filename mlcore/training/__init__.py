"""Data preparation, and the steps of training from model selection to evaluation."""
