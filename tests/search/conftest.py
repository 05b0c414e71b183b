import pytest
from search_rig import Rig, WordEmbedder


@pytest.fixture
def open_rig(location):
    """Opens the test's store, any number of times. `embedder=None` is the real model."""
    rigs = []

    def open_(**options):
        rigs.append(Rig(location, **{"embedder": WordEmbedder(), **options}))
        return rigs[-1]

    yield open_
    for rig in rigs:
        rig.close()


@pytest.fixture
def rig(open_rig):
    return open_rig()
