import importlib.util

import pytest

# A GPU host has no pygls.
HAS_CLIENT = importlib.util.find_spec("pytest_lsp") is not None
collect_ignore_glob = [] if HAS_CLIENT else ["test_*.py"]

if HAS_CLIENT:
    import pytest_asyncio

    pytest.register_assert_rewrite("tests.server.editor")
    from tests.server.editor import Editor

    @pytest_asyncio.fixture(scope="module", loop_scope="module")
    async def editor():
        """One server for a module's tests, as VS Code would start it."""
        async with Editor.start() as started:
            yield started
