"""Writes a command's reports, or the error that took their place."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from kernelgate.cli import options
from kernelgate.cli.errors import CommandError
from kernelgate.cli.reports.printing import print_blocks
from kernelgate.cli.terminal import write_json, write_text
from kernelgate.reports.comparisons.blocks import comparison_blocks
from kernelgate.reports.comparisons.json_form import comparison_json
from kernelgate.reports.comparisons.report import Comparison
from kernelgate.reports.document import Block, Heading, Verbatim
from kernelgate.reports.html.page import page
from kernelgate.reports.markdown import markdown
from kernelgate.store.location import Location, make_folder
from kernelgate.wording import listed


@dataclass(frozen=True)
class ReportFiles:
    """Where a report goes, besides the terminal."""

    json: Path | None
    markdown: Path | None
    html: Path | None

    def __str__(self) -> str:
        return listed([str(each) for each in (self.json, self.markdown, self.html) if each])

    @classmethod
    def apart_from(
        cls, db: str, json: Path | None, markdown: Path | None, html: Path | None
    ) -> "ReportFiles":
        options.keep_apart(db, json, markdown, html)
        return cls(json, markdown, html)

    def or_beside(self, db: str, command: str) -> "ReportFiles":
        """JSON and Markdown that were not asked for go beside the database, or the default one."""
        database = Location.parse(db)
        near = database.path or Path(options.DEFAULT_DB)
        if not database.path and not (self.json and self.markdown):
            make_folder(near.parent)
        start = f"{near.stem}.{command}"
        return ReportFiles.apart_from(
            db,
            self.json or near.parent / f"{start}.json",
            self.markdown or near.parent / f"{start}.md",
            self.html,
        )

    def deliver(self, comparison: Comparison) -> None:
        self.publish(comparison_json(comparison), comparison_blocks(comparison))

    def publish(self, report: object, blocks: Sequence[Block]) -> None:
        """The files come first, so that a closed terminal does not lose them."""
        self.write(report, blocks)
        print_blocks(blocks)

    @contextmanager
    def reporting_errors(self, key: str = "verdict") -> Iterator[None]:
        """An earlier run's verdict must not be left to stand for this one's."""
        try:
            yield
        except (Exception, KeyboardInterrupt) as error:
            message = "interrupted" if isinstance(error, KeyboardInterrupt) else str(error)
            with suppress(CommandError):
                self.write({key: "error", "error": message}, [Heading(f"No {key}"), Verbatim(message)])
            raise

    def write(self, report: object, blocks: Sequence[Block]) -> None:
        write_json(self.json, report)
        if self.markdown:
            write_text(self.markdown, markdown(blocks))
        if self.html:
            write_text(self.html, page(blocks))
