"""Writes a comparison's three reports, or the error that took their place."""

import itertools
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from kernelgate.cli.errors import CommandError
from kernelgate.cli.reports.comparison import Comparison, comparison_json
from kernelgate.cli.reports.document import Block, Heading, Verbatim, markdown, print_blocks
from kernelgate.cli.reports.verdicts import verdict_blocks
from kernelgate.cli.terminal import write_json, write_text


@dataclass(frozen=True)
class ReportFiles:
    json: Path | None
    markdown: Path | None

    def keep_apart(self, database: Path) -> None:
        paths = [path for path in (self.json, self.markdown, database) if path]
        for first, second in itertools.combinations(paths, 2):
            if first.resolve() == second.resolve():
                raise CommandError(
                    f"{first} is named for two of the reports and the database: give each its own file"
                )

    def deliver(self, comparison: Comparison) -> None:
        """The files come first, so that a closed terminal does not lose them."""
        blocks = verdict_blocks(comparison)
        self._write(comparison_json(comparison), blocks)
        print_blocks(blocks)

    @contextmanager
    def reporting_errors(self) -> Iterator[None]:
        """An earlier run's verdict must not be left to stand for this one's."""
        try:
            yield
        except (Exception, KeyboardInterrupt) as error:
            message = "interrupted" if isinstance(error, KeyboardInterrupt) else str(error)
            with suppress(CommandError):
                self._write(
                    {"verdict": "error", "error": message}, [Heading("No verdict"), Verbatim(message)]
                )
            raise

    def _write(self, report: object, blocks: Sequence[Block]) -> None:
        write_json(self.json, report)
        write_text(self.markdown, markdown(blocks))
