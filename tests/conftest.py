import os

import platformdirs
import pytest
from hypothesis import HealthCheck, settings

# Before any device is opened. Parallel test processes that compile one kernel must not share its files.
if worker := os.environ.get("PYTEST_XDIST_WORKER"):
    os.environ["POCL_CACHE_DIR"] = str(platformdirs.user_cache_path("kernelgate-tests") / worker)

from tests.support import devices

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def _own_settings(monkeypatch):
    for name in ("KERNELGATE_DB", "KERNELGATE_DEVICE"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("COLUMNS", "1000")


@pytest.fixture(scope="session", params=devices.TARGETS)
def queue(request):
    """Every runtime on this machine, with each form of the kernels that it can run."""
    return devices.queue_for(request.param)


@pytest.fixture(scope="session", params=devices.FORMS)
def form_queue(request):
    """The CPU forms and the GPU forms, each on the best device for it."""
    return devices.queue_for(request.param)


@pytest.fixture(scope="session")
def one_queue():
    return devices.queue_for(devices.FORMS[0])
