"""Fixtures for the tests of drawing."""

import pytest

from syntaxprobe.probes import linear_fitting, structural_fitting


@pytest.fixture(scope="module")
def brief_training(tmp_path_factory):
    """A picture must be right for any probe, so these train for a few steps, in a cache apart."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SYNTAXPROBE_CACHE", str(tmp_path_factory.mktemp("cache")))
        patch.setattr(structural_fitting, "fast_epochs", lambda _: 8)
        patch.setattr(linear_fitting, "_LEAST_STEPS", 10)
        yield
