import pytest

import supervox
from supervox.recipes.loading import built_in, load_recipe, load_sweep


@pytest.mark.parametrize("name", built_in())
def test_every_built_in_recipe_prints_as_one_that_means_the_same(name, tmp_path):
    (printed := tmp_path / "recipe.toml").write_text(supervox.show_recipe(name))
    if "table" in name:
        assert load_sweep(printed, None, None) == load_sweep(name, None, None)
    else:
        assert load_recipe(printed) == load_recipe(name)
