"""Where Dask runs, and how tasks are handed to it."""
