import pytest


@pytest.fixture(scope="module", autouse=True)
def _bytecode_on_demand():
    """pip spends most of an install on compiling modules that no test imports."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PIP_COMPILE", "false")
        yield
