"""Runs each test once on every backend named with ``--backend``."""

import numpy as np
import pytest

from places import PLACES
from zoo import GROUPED


def pytest_addoption(parser):
    parser.addoption(
        "--backend",
        action="append",
        choices=sorted(PLACES),
        help="test this backend (default: numpy); it must be installed",
    )


def requested(config):
    return config.getoption("backend") or ["numpy"]


def pytest_generate_tests(metafunc):
    if "on" in metafunc.fixturenames:
        metafunc.parametrize("on", requested(metafunc.config), indirect=True)


def pytest_collection_modifyitems(config, items):
    def applies(item):
        # A test that takes no backend is about plain NumPy input, and runs with that backend.
        parameters = getattr(getattr(item, "callspec", None), "params", {})
        if "on" not in parameters:
            return "numpy" in requested(config)
        traits = PLACES[parameters["on"]].traits
        if "sparse" in traits and parameters.get("kind") in GROUPED:
            return False  # The grouped models have no sparse form.
        return all(traits & set(marker.args) for marker in item.iter_markers("only"))

    items[:] = filter(applies, items)


@pytest.fixture
def on(request):
    """The backend under test."""
    place = PLACES[request.param]
    with place.active():
        yield place


@pytest.fixture
def rng():
    return np.random.default_rng(2027)
