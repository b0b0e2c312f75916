"""The exported model, with its card and scripts, which run without mlcore."""
