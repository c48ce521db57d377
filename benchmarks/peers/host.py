"""numpy and scipy, which need no device."""

from ..support.backends import Host

_HOST = Host()


def backend(*, profiled: bool) -> Host:
    return _HOST
