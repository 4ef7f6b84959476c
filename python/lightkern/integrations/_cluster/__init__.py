"""Training a language model on a Dask cluster. Dask does all the scheduling and the transport."""
