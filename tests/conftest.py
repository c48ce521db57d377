import os

import platformdirs
import pytest
from hypothesis import HealthCheck, settings

# Before any device is opened. Parallel test processes that compile one kernel must not share its files.
if worker := os.environ.get("PYTEST_XDIST_WORKER"):
    os.environ["POCL_CACHE_DIR"] = str(platformdirs.user_cache_path("kernelgate-tests") / worker)

from kernelgate.kernels import OPERATIONS
from kernelgate.runtime.launcher import Launcher
from tests.support import devices, postgres

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def _own_settings(monkeypatch):
    for name in ("KERNELGATE_DB", "KERNELGATE_DEVICE", "KERNELGATE_CASES"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("COLUMNS", "1000")


@pytest.fixture(scope="session")
def server():
    with postgres.serving() as running:
        yield running


@pytest.fixture(params=["sqlite", "postgresql"])
def new_db(request, tmp_path_factory):
    """Gives the location of another empty database of this kind."""
    if request.param == "postgresql":
        return request.getfixturevalue("server").new_database
    return lambda: str(tmp_path_factory.mktemp("db") / "results.sqlite")


@pytest.fixture
def db(new_db):
    return new_db()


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


@pytest.fixture(params=devices.FORMS)
def product_queue(request):
    """As `form_queue`. Where a CPU stands in, its groups are so small that one tile serves every shape."""
    is_stand_in = devices.is_stand_in(devices.queue_for(request.param))
    with devices.quick_queue(request.param, **{"max_group_size": 32} if is_stand_in else {}) as queue:
        yield queue


@pytest.fixture
def _own_variants(monkeypatch):
    """The variants that a test declares are gone after it."""
    for operation in OPERATIONS.values():
        monkeypatch.setattr(operation, "_planners", dict(operation._planners))


@pytest.fixture
def launches(monkeypatch):
    """Every launch that the test makes."""
    made, launch = [], Launcher.launch
    monkeypatch.setattr(
        Launcher, "launch", lambda self, *given: made.append(given[0]) or launch(self, *given)
    )
    return made
