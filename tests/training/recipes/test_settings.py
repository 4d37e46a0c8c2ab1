import pytest

from pipelines.errors import InputError
from training.recipes.settings import BUILT_IN, load_recipe


@pytest.mark.parametrize("name", BUILT_IN)
def test_a_printed_recipe_is_the_built_in_one(train, tmp_path, name):
    (tmp_path / "mine.toml").write_text(train("recipe", name).out, "utf-16", newline="\r\n")
    assert load_recipe(str(tmp_path / "mine.toml")) == load_recipe(name)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"step": 5}, "step is not a setting of the outliner network"),
        ({"folds": 0}, "folds = 0"),
        ({"folds": True}, "folds = True"),
        ({"format": 2}, "format = 2"),
        ({"network": "unet"}, "network must be"),
        ({"network": "views"}, "size is missing"),
    ],
)
def test_a_wrong_setting_is_named(change, message):
    with pytest.raises(InputError, match=message):
        load_recipe("ct", **change)
