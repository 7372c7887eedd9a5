"""Artifacts: immutable Zarr groups, named by their content and found by what computed them."""
