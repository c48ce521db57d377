import gc
import os

import pytest
from hypothesis import HealthCheck, settings

from tests.support import compile_cache

# Before any device is opened.
os.environ["POCL_CACHE_DIR"] = str(compile_cache.own_folder())
# Before numpy is imported. Each process's BLAS would start threads that spin.
os.environ["OPENBLAS_NUM_THREADS"] = "1"

from kernelgate.kernels import OPERATIONS
from kernelgate.runtime.devices import runtime_name
from kernelgate.runtime.launcher import Launcher
from tests.support import commands, devices, postgres
from tests.support.sampling import variation

_WITHOUT_KERNELS = (
    "analysis",
    "dashboard",
    "gate",
    "harness",
    "history",
    "installs",
    "models",
    "planning",
    "sources",
    "store",
)

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    """What the test modules import lasts to the end, so the garbage collector need never visit it."""
    gc.disable()
    try:
        return (yield)
    finally:
        gc.freeze()
        gc.enable()


@pytest.fixture(scope="session", autouse=True)
def _the_runtime_that_was_asked_for():
    """A runtime that does not load would leave the tests to pass on the embedded one."""
    if wanted := os.environ.get("KERNELGATE_TEST_RUNTIME"):
        device = devices.find_device("any")
        assert wanted in f"{runtime_name(device)} {device.driver_version}"


@pytest.fixture(autouse=True)
def _own_settings(monkeypatch):
    for name in ("KERNELGATE_DB", "KERNELGATE_DEVICE", "KERNELGATE_CASES", "KERNELGATE_TUNING"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("COLUMNS", "1000")


@pytest.fixture(autouse=True)
def _workers(request, monkeypatch):
    marked = request.node.get_closest_marker
    if marked("inline_workers") and not marked("real_workers"):
        monkeypatch.setattr(commands, "STAND_INS", ["tests.support.inline_worker"])
    elif marked("short_pilots"):
        monkeypatch.setattr(commands, "STAND_INS", ["tests.support.short_pilots"])


@pytest.fixture(scope="module", autouse=True)
def _kernels_compiled_elsewhere(request):
    if request.path.parent.name not in _WITHOUT_KERNELS:
        compile_cache.adopt_others()


@pytest.fixture(scope="session")
def server():
    with postgres.serving() as running:
        yield running


@pytest.fixture(params=["sqlite", variation("postgresql")])
def new_db(request, tmp_path_factory):
    """Gives the location of another empty database of this kind."""
    if request.param == "postgresql":
        return request.getfixturevalue("server").new_database
    return lambda: str(tmp_path_factory.mktemp("db") / "results.sqlite")


@pytest.fixture
def db(new_db):
    return new_db()


@pytest.fixture(scope="session", params=devices.SAMPLED_TARGETS)
def queue(request):
    """Every runtime on this machine, with each form of the kernels that it can run."""
    return devices.queue_for(request.param)


@pytest.fixture(scope="session", params=devices.SAMPLED_FORMS)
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
