"""Imputation, scaling and encoding, built from stock scikit-learn transformers."""
