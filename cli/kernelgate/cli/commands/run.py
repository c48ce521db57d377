"""`kernelgate run`."""

from pathlib import Path

from kernelgate.cli import options
from kernelgate.cli.errors import reporting


def run(
    quick: options.Quick = False,
    bench: options.Benches = None,
    variant: options.Variants = None,
    cases: options.Cases = None,
    plugins: options.Plugins = None,
    device: options.Device = None,
    rounds: options.Rounds = None,
    timeout: options.Timeout = None,
    shard: options.Shard = None,
    commit: options.Commit = None,
    machine: options.Machine = None,
    project: options.Project = options.DEFAULT_PROJECT,
    db: options.Db = options.DEFAULT_DB,
    json_file: options.Json = None,
    markdown: options.Markdown = None,
    html: options.Html = None,
) -> None:
    """Measure the library's variants, store the results, and rank them.

    With --quick it prints one line for each suite, unless --bench or --cases chooses the cases.
    """
    from kernelgate.cli import measuring
    from kernelgate.cli.reports.delivery import ReportFiles
    from kernelgate.cli.reports.summary import print_summary
    from kernelgate.harness.errors import HarnessError
    from kernelgate.harness.measure.group import group_variants
    from kernelgate.harness.settings import settings_near
    from kernelgate.harness.sources.registry import built_in_source
    from kernelgate.harness.workflows.run import list_cases
    from kernelgate.history.candidates import interleaved
    from kernelgate.reports.models import shown_models
    from kernelgate.reports.rankings.forms import ranking_blocks, rankings_json
    from kernelgate.reports.rankings.report import RankingReport
    from kernelgate.store.records import RunKind
    from kernelgate.store.selection import group_by_benchmark

    files = ReportFiles.apart_from(db, json_file, markdown, html)
    chosen = measuring.choose_device(device)
    source, side = built_in_source(timeout), measuring.built_in_side(chosen, plugins or ())
    part = options.shard_of(shard)
    selection = measuring.selection_of(chosen, tuple(bench or ()), variant or (), part, quick=quick)
    with reporting(HarnessError):
        rules = settings_near(Path.cwd()).rules
        listed = selection.choose(list_cases(source, side))
    started = measuring.new_run(
        RunKind.RUN, chosen, measuring.Labels(project, commit, machine, part), quick=quick
    )
    ended, measurements = measuring.measure(db, started, source, group_variants(listed, side), rounds)
    reports = [
        RankingReport.of(interleaved(each, "variant", rules))
        for each in group_by_benchmark(ended, measurements)
    ]
    models = shown_models(measurements, measurements)
    whole = rankings_json(reports, models), list(ranking_blocks(reports, models))
    if quick and reports and not (bench or cases):
        files.write(*whole)
        print_summary(reports, measurements, measuring.variant_summaries(listed))
    else:
        files.publish(*whole)
    measuring.conclude(db, ended, measurements)
