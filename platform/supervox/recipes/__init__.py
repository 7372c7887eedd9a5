"""Recipes: what a system is made of, and which sessions train each piece."""

from supervox.recipes.background import Background, Models, by_speaker
from supervox.recipes.design import (
    AugmentedSelection,
    Design,
    FactorSettings,
    Input,
    OutsideEmbeddings,
    SupervectorSettings,
    TrainingSelection,
)
from supervox.recipes.loading import as_toml, built_in, in_full, load_recipe, load_sweep
from supervox.recipes.recipe import Recipe

__all__ = [
    "AugmentedSelection",
    "Background",
    "Design",
    "FactorSettings",
    "Input",
    "Models",
    "OutsideEmbeddings",
    "Recipe",
    "SupervectorSettings",
    "TrainingSelection",
    "as_toml",
    "built_in",
    "by_speaker",
    "in_full",
    "load_recipe",
    "load_sweep",
]
