import pytest

from dpg_tf.errors import InputError
from dpg_tf.models.info import Architecture
from dpg_tf.training.recipes import RECIPES, choose_recipe


def test_paper_has_the_papers_settings_and_no_remedy():
    paper = RECIPES["paper"]
    assert paper.architecture == Architecture("resnet50", 224, True, 2048, 256)
    assert (paper.size + 2 * paper.border, paper.window, paper.head_rate) == (256, 8, 0.001)
    remedies = (
        "anneal",
        "concordance",
        "rebalance",
        "identity",
        "mirror",
        "carry_state",
        "held_out",
    )
    assert not any(getattr(paper, name) for name in remedies)
    for recipe in ("shared", "fast"):
        for features in ("pixels", "landmarks"):
            assert all(getattr(choose_recipe(recipe, features, None, {}), n) for n in remedies)


def test_the_default_is_fast_on_pixels():
    assert choose_recipe(None, None, None, {}).architecture == Architecture("mobilenet", 112)


def test_training_length_follows_the_data_above_a_floor():
    steps = RECIPES["shared"].encoder_steps
    assert steps(10) == steps(1000) > 100
    assert steps(80_000) == 10 * steps(8_000)


@pytest.mark.parametrize(
    ("start", "name"),
    [
        (Architecture("mobilenet", 96, blocks=9), "fast"),
        (Architecture("resnet50", 112), "shared"),
        (RECIPES["paper"].architecture, "paper"),
        (Architecture("landmarks", 49, feature_dim=2), "fast"),
    ],
)
def test_fine_tuning_follows_the_model_at_a_lower_rate(start, name):
    recipe = choose_recipe(None, None, start, {})
    assert (recipe.name, recipe.architecture) == (name, start)
    assert recipe.head_rate < RECIPES[name].head_rate


@pytest.mark.parametrize(
    ("name", "features", "settings"),
    [("shared", None, {}), (None, "landmarks", {}), (None, None, {"units": 7})],
)
def test_fine_tuning_refuses_another_architecture(name, features, settings):
    with pytest.raises(InputError, match=r"(?i)fine-tun"):
        choose_recipe(name, features, Architecture("mobilenet", 112), settings)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("epochs", 3),
        ("window", 0),
        ("window", 2.5),
        ("window", True),
        ("head_rate", float("nan")),
        ("head_rate", "fast"),
        ("identity", -1),
        ("mirror", 1),
        ("held_out", 0.9),
        ("size", 8),
        ("encoder", "vgg"),
    ],
)
def test_a_bad_setting_is_named(name, value):
    with pytest.raises(InputError, match=name):
        choose_recipe(None, None, None, {name: value})
