"""Cross-validation, hyperparameter search and ensemble selection."""
