import warnings

import pytest


@pytest.fixture(autouse=True)
def no_arithmetic_warnings():
    """Missing values are everywhere here, and must not fill the user's terminal."""
    with warnings.catch_warnings():
        warnings.simplefilter("error", RuntimeWarning)
        yield
