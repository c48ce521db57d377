"""System programs that some tests need."""

import os
import shutil

import pytest


def missing(what):
    """Skips the test, or fails it where every system program should have been installed."""
    if os.environ.get("KERNELGATE_TEST_REQUIRE_PROGRAMS"):
        pytest.fail(f"{what} is not installed")
    pytest.skip(f"{what} is not installed")


def require_program(name):
    return shutil.which(name) or missing(name)
