import inspect

import pytest

import dpg_tf


@pytest.mark.parametrize("name", sorted(set(dpg_tf.__all__) - {"DpgError", "InputError"}))
def test_a_notebook_can_show_each_signature(name):
    """It evaluates the annotations, whose modules may be imported for type checking only."""
    assert inspect.signature(getattr(dpg_tf, name)).parameters
