"""One presenter for each task. See `registry.get_presenter`."""
