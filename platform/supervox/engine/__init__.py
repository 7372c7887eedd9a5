"""Where work happens: on Dask workers, in this process, or nowhere, to learn what it would cost."""
