import pytest

from warpforth.backends.cpu import processor as processors
from warpforth.backends.cpu.processor import Processor

OLDER = {"sse2": Processor("x86-64", "+sse2"), "avx2": processors.AVX2}


@pytest.fixture(params=["host", *OLDER])
def processor(request, monkeypatch):
    if request.param in OLDER:
        if not processors.host().has(request.param):
            pytest.skip(f"this processor has no {request.param}")
        monkeypatch.setattr(processors, "host", lambda: OLDER[request.param])
