"""Data checks that produce findings before any model is trained."""
