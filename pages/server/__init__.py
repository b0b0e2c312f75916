"""Session cookies, downloads, quotas and the worker pool."""
