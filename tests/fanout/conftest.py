import pytest

from tests.fanout.scenes import Scene


@pytest.fixture
def scene():
    return Scene()


@pytest.fixture
def lead(scene):
    """A root tagged as the lead, from second 0 to 100."""
    return scene.lead()
