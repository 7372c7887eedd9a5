"""Recipes: what a system is made of, and which sessions train each piece."""
