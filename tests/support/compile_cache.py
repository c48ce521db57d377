"""PoCL's compiled kernels, shared among test processes and kept between runs.

Two processes that build one program in one cache folder can fail (https://github.com/pocl/pocl/issues/1480).
So each process has a folder to itself, and hard-links into it the finished files of the other folders.
"""

import fcntl
import functools
import itertools
import os
from contextlib import suppress

import platformdirs

_ROOT = platformdirs.user_cache_path("kernelgate-tests")


@functools.cache
def own_folder():
    """The first folder that no living process holds."""
    for number in itertools.count():
        (folder := _ROOT / str(number)).mkdir(parents=True, exist_ok=True)
        lock = os.open(folder, os.O_RDONLY)
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            os.close(lock)
        else:
            return folder


def adopt_others():
    own = own_folder()
    present = set(_finished_files(own))
    for other in set(_ROOT.iterdir()) - {own}:
        for name in set(_finished_files(other)) - present:
            with suppress(OSError):  # PoCL compiles whatever is missing.
                (own / name).parent.mkdir(parents=True, exist_ok=True)
                os.link(other / name, own / name)
            present.add(name)


def _finished_files(folder):
    """PoCL writes each program and kernel under a temporary name, and renames it when it is whole."""
    for parent, _, names in os.walk(folder):
        for name in names:
            if name == "program.bc" or (name.endswith(".so") and parent != str(folder)):
                yield f"{parent}/{name}".removeprefix(f"{folder}/")
