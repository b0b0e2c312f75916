"""The sentences and tables that the pages, the command and the model card share."""
