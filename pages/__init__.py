"""The dashboard: one short script for each page."""
