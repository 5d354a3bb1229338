"""Spreading work over a Dask cluster."""
