import pytest


@pytest.fixture(autouse=True)
def _apart(tmp_path, monkeypatch):
    """From the checkout's settings, and from the user's cache."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))


@pytest.fixture
def file(tmp_path):
    return tmp_path / "results.sqlite"
