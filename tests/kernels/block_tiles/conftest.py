import pytest


@pytest.fixture
def device(tile_device):
    return tile_device
