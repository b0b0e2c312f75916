"""The model card and its printable summary."""
