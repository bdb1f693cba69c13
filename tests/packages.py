"""A place to install packages in, for the length of a test."""

import pytest

from warpforth.frontend.program import packages


@pytest.fixture
def site(tmp_path, monkeypatch):
    """A folder that stands for `site-packages`."""
    (folder := tmp_path / "site").mkdir()
    monkeypatch.setattr(packages, "site_folders", lambda: [str(folder)])
    monkeypatch.syspath_prepend(folder)
    return folder
