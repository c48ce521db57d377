"""`kernelgate list`."""

from typing import Annotated

import typer

from kernelgate.cli import options


def listing(
    suite: Annotated[str | None, typer.Argument(metavar="SUITE", help="Show only this suite.")] = None,
    cases: options.Cases = None,
    plugins: options.Plugins = None,
    json_file: options.Json = None,
    markdown: options.Markdown = None,
    html: options.Html = None,
) -> None:
    """List the library's suites, with their cases and variants."""
    from kernelgate.cli import measuring
    from kernelgate.cli.errors import CommandError, reporting
    from kernelgate.cli.reports.delivery import ReportFiles
    from kernelgate.cli.reports.suites import describe_suites, suite_blocks, suites_json
    from kernelgate.harness.errors import HarnessError
    from kernelgate.harness.sources.registry import built_in_source
    from kernelgate.harness.workflows.run import list_cases

    files = ReportFiles.apart_from(options.DEFAULT_DB, json_file, markdown, html)
    with reporting(HarnessError):
        found = list_cases(built_in_source(), measuring.listing_side(plugins or ()))
    suites = describe_suites(found, measuring.variant_summaries(found))
    if not (chosen := [each for each in suites if suite in (None, each.name)]):
        raise CommandError(
            f"there is no suite {suite!r}: use one of {', '.join(each.name for each in suites)}"
        )
    files.publish(suites_json(chosen), list(suite_blocks(chosen)))
