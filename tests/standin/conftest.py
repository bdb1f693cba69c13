import pytest

from tests import standin


@pytest.fixture
def context():
    """Makes the stand-in's primary context current, and checks that the test leaves nothing behind."""
    from tests.standin.harness import call, cu

    standin.install()
    call(cu.cuInit, 0)
    before = standin.live_resources()
    handle = call(cu.cuDevicePrimaryCtxRetain, 0)
    call(cu.cuCtxPushCurrent, handle)
    yield handle
    after = standin.live_resources()
    call(cu.cuCtxPopCurrent)
    call(cu.cuDevicePrimaryCtxRelease, 0)
    assert after == before
