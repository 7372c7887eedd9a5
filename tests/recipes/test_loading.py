import pytest

from supervox import SupervoxError
from supervox.recipes.loading import built_in, load_recipe, load_sweep, parse_choices, parse_override


def test_the_primary_system_is_the_papers():
    recipe = load_recipe("i3a-2008")
    assert (recipe.frontend.dimensions, recipe.frontend.normalisation) == (47, "warp")
    assert (recipe.ubm.components, recipe.ubm.by_gender, recipe.ubm.passes, recipe.norm.method) == (512, True, 10, "z")


@pytest.mark.parametrize("name", built_in())
def test_built_in_recipes_are_valid(name):
    recipes = load_sweep(name, None, None).values() if "table" in name else [load_recipe(name)]
    assert {recipe.frontend.rate for recipe in recipes} == {8000}


def test_a_sweep_crosses_variants_with_values():
    recipes = load_sweep(
        "i3a-table-2", {"seed": 3}, dict(map(parse_choices, ["frontend.normalisation=cms, warp", "gmm.top=5,20"]))
    )
    assert len(recipes) == 20
    assert {each.norm.method for each in load_sweep("i3a-table-2", None, {"norm.method": "zt"}).values()} == {"zt"}
    chosen = recipes["GMM-UBM frontend.normalisation=cms gmm.top=20"]
    assert (chosen.seed, chosen.backend, chosen.frontend.normalisation, chosen.gmm.top) == (3, "gmm", "cms", 20)


def test_files_extend_one_another_and_overrides_win(tmp_path):
    (tmp_path / "base.toml").write_text('extends = "i3a-2008"\n[ubm]\ncomponents = 64\npasses = 12\n')
    (tmp_path / "mine.toml").write_text('extends = "base.toml"\nubm.passes = 15\nnap.rank = 3\n', "utf-8-sig")
    typed = ["nap.rank = 5", "frontend.normalisation=cms", "svm.negatives.where.year=2004"]
    recipe = load_recipe(tmp_path / "mine.toml", dict(map(parse_override, typed)))
    assert (recipe.ubm.components, recipe.ubm.passes, recipe.nap.rank) == (64, 15, 5)
    assert recipe.frontend.normalisation == "cms"
    assert (recipe.svm.negatives.where, recipe.svm.negatives.max_size) == ({"year": ["2004"]}, 4000)


@pytest.mark.parametrize(
    ("typed", "message"),
    [
        ("ubm.componets=3", "no setting ubm.componets. Did you mean ubm.components"),
        ("ubm.components=0", "ubm.components: .*greater than or equal to 1"),
        ("ubm.components=10000000", "ubm.components: .*16384"),
        ("ubm=3", "ubm is a group"),
        ("supervectors.relevance=nan", "supervectors.relevance"),
        ("frontend.high_hz=5000", "half the rate"),
        ("frontend.filters=200", "too narrow"),
        ("frontend.normalisation=magic", "'none', 'cms', 'cmvn', 'sliding' or 'warp'"),
        ('nap.pairs=[{same=["speaker"]}, {same=["channel"], weight=-1}]', "two rules could apply"),
        ("frontend={wiener=true, rate=16000}", "works at 8000 Hz"),
        ("ubm.components", "KEY=VALUE"),
    ],
)
def test_bad_settings_are_named(typed, message):
    with pytest.raises(SupervoxError, match=message):
        load_recipe("i3a-2008", dict([parse_override(typed)]))


def test_unknown_and_circular_recipes(tmp_path):
    with pytest.raises(SupervoxError, match=r"built-in recipes are: .*i3a-2008"):
        load_recipe("i3a")
    (tmp_path / "loop.toml").write_text('extends = "loop.toml"')
    with pytest.raises(SupervoxError, match="circle"):
        load_recipe(tmp_path / "loop.toml")
