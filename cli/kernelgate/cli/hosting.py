"""What the commands that build and pair revisions give the harness: a terminal and a device."""

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from kernelgate.cli.terminal import progress
from kernelgate.harness.provenance import ChosenDevice
from kernelgate.wording import one_line

_STEPS = 200


class Terminal:
    """The harness's host, for a command that runs in a terminal."""

    def tell(self, line: str) -> None:
        print(one_line(line), file=sys.stderr, flush=True)

    def choose_device(self, text: str | None) -> ChosenDevice:
        # Looking for devices sets variables that tune PoCL. Each side's library must set its own.
        before = dict(os.environ)
        from kernelgate.cli.measuring import choose_device

        device = choose_device(text)
        for name in os.environ.keys() - before.keys():
            del os.environ[name]
        return device

    @contextmanager
    def progress(self) -> Iterator[Callable[[float, str], None]]:
        done = 0

        def advance(share: float, name: str) -> None:
            nonlocal done
            if (made := int(min(share, 1) * _STEPS) - done) > 0:
                done += made
                step(name, made)

        with progress(_STEPS) as step:
            yield advance
