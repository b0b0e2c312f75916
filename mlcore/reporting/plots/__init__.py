"""Plotly figures that the pages and the model card share."""
