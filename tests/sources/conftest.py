import pytest

from tests.support.harnesses import compile_program


@pytest.fixture(autouse=True)
def _own_environment(monkeypatch, tmp_path_factory):
    for name in ("VIRTUAL_ENV", "CONDA_PREFIX", "PYTEST_ADDOPTS"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.getbasetemp() / "cache"))
    # This environment's other plug-ins would take most of each worker's start.
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")


@pytest.fixture(scope="session", params=["system", "current"])
def program(request, tmp_path_factory):
    """A Google Benchmark binary, of Debian's release and of the current one."""
    return compile_program(tmp_path_factory.mktemp(request.param), request.param)
