"""Worker processes and Dask clusters, which run fits and jobs."""
