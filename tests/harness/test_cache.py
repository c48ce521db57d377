"""The cache of builds keeps to its size, and spares what is in use."""

import os

import pytest

from kernelgate.harness.builds import cache
from kernelgate.harness.errors import HarnessError

MB = 1_000_000


@pytest.fixture(autouse=True)
def _own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setattr(cache, "_held", {})


def filled(folder, used_at=None):
    folder.mkdir(exist_ok=True)
    (folder / "file").write_bytes(os.urandom(MB))
    if used_at:
        cache._held.pop(folder).close()
        os.utime(folder.with_suffix(".lock"), (used_at, used_at))
    return folder


def test_idle_folders_go_oldest_first_and_then_spares_but_nothing_in_use(monkeypatch):
    older, newer = (filled(cache.cache_folder(key), used_at=key) for key in (1, 2))
    busy, home = filled(cache.cache_folder("busy")), filled(cache.cache_folder("home"))
    os.link(home / "file", home / "shared")
    spare = filled(cache.spare_folder(home, "wheel"))

    def left_at(megabytes):
        monkeypatch.setenv(cache.SIZE_VARIABLE, str(megabytes / 1000))
        return round(cache.trim(home) / MB), [each.exists() for each in (older, newer, spare, busy, home)]

    assert left_at(5.5) == (0, [True] * 5)
    assert left_at(4.5) == (0, [False, True, True, True, True])
    assert left_at(3.5) == (0, [False, False, True, True, True])
    assert left_at(1) == (1, [False, False, False, True, True])


@pytest.mark.parametrize("text", ["10GB", "-1", "nan"])
def test_a_size_that_is_no_number_is_refused(monkeypatch, text):
    monkeypatch.setenv(cache.SIZE_VARIABLE, text)
    with pytest.raises(HarnessError, match="number of gigabytes"):
        cache.size_limit()
