"""Spells options out again, for the commands that a report suggests."""

from kernelgate.harness.host import Setup


def flags(*options: tuple[str, object]) -> list[str]:
    """Takes names and values, and leaves out those that were not given."""
    return [part for name, value in options if value for part in (f"--{name}", str(value))]


def suite_flags(setup: Setup) -> list[str]:
    """Those that say which suite runs, and where."""
    return setup.suite.flags() + flags(
        ("config", setup.config),
        *(("plugin", each) for each in setup.plugins),
        ("timeout", setup.timeout and f"{setup.timeout:g}"),
        ("tuning", setup.tuning),
        ("repo", setup.repo),
        ("environment", setup.environment),
        ("device", setup.device),
        *(("cases", each) for each in setup.cases),
    )


def setup_flags(setup: Setup) -> list[str]:
    """With those that choose among its cases."""
    return suite_flags(setup) + flags(
        *(("bench", each.pattern or ".") for each in setup.bench),
        *(("variant", each) for each in setup.variants),
    )


def threshold(fraction: float) -> str:
    """From 1 up, only a percentage is read back."""
    return f"{fraction:g}" if fraction < 1 else f"{fraction * 100:g}%"
