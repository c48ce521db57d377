import pytest
from hypothesis import HealthCheck, settings

from tests.support import devices

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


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
