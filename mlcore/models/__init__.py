"""The registry of models, and how each is built, fitted and calibrated."""
