"""Whole jobs: `train` turns a recipe into a system, and `score` turns a system and lists into scores."""
