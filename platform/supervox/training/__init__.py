"""From a catalog and a recipe to a trained system, its scores and its published form."""
