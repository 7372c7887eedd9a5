"""Catalogs, lists and audio."""
