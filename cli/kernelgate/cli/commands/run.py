"""`kernelgate run`."""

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
) -> None:
    """Measure every variant, store the results, and print which wins each case."""
    from kernelgate.analysis.ranking import rank
    from kernelgate.cli import measuring
    from kernelgate.cli.reports.delivery import ReportFiles
    from kernelgate.cli.reports.rankings import report_rankings
    from kernelgate.harness.errors import HarnessError
    from kernelgate.harness.measure.group import group_variants
    from kernelgate.harness.sources.registry import built_in_source
    from kernelgate.harness.workflows.run import list_cases
    from kernelgate.reports.models import shown_models
    from kernelgate.store.selection import group_by_benchmark

    files = ReportFiles.apart_from(db, json_file, markdown)
    chosen = measuring.choose_device(device)
    source, side = built_in_source(timeout), measuring.built_in_side(chosen, plugins or (), with_peers=False)
    part = options.shard_of(shard)
    selection = measuring.selection_of(chosen, tuple(bench or ()), variant or (), part, quick=quick)
    with reporting(HarnessError):
        groups = group_variants(selection.choose(list_cases(source, side)), side)
    started = measuring.new_run("run", chosen, measuring.Labels(project, commit, machine, part), quick=quick)
    ended, measurements = measuring.measure(db, started, source, groups, rounds)
    ranked = [([each], rank(each.measurements)) for each in group_by_benchmark(ended, measurements)]
    report_rankings(ranked, shown_models(measurements, measurements), files)
    measuring.conclude(db, ended, measurements)
