"""The bridge to Dask. The engine decides what the jobs are, and Dask where each one runs."""
