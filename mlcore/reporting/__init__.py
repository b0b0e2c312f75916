"""Text, tables, figures, the JSON report and the model card."""
