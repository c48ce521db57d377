"""`kernelgate peers`."""

from kernelgate.cli import options
from kernelgate.cli.errors import reporting


def peers(
    quick: options.Quick = False,
    bench: options.Benches = None,
    variant: options.Variants = None,
    cases: options.Cases = None,
    plugins: options.Plugins = None,
    tuning: options.Tuning = None,
    device: options.Device = None,
    rounds: options.Rounds = None,
    timeout: options.Timeout = None,
    commit: options.Commit = None,
    machine: options.Machine = None,
    project: options.Project = options.DEFAULT_PROJECT,
    db: options.Db = options.DEFAULT_DB,
    json_file: options.Json = None,
    markdown: options.Markdown = None,
    html: options.Html = None,
) -> None:
    """Measure the library beside its peers and the device's ceilings.

    The peers are numpy, scipy, scikit-learn, CLBlast and PyTorch, where they are installed.
    """
    from kernelgate.cli import measuring
    from kernelgate.cli.reports.delivery import ReportFiles
    from kernelgate.harness import provenance
    from kernelgate.harness.errors import HarnessError
    from kernelgate.harness.measure.group import group_variants
    from kernelgate.harness.sources.registry import built_in_source
    from kernelgate.harness.workflows.peers import load_limits, load_targets
    from kernelgate.harness.workflows.run import list_cases
    from kernelgate.reports.peers import PeerReport, peer_blocks, peers_json
    from kernelgate.store.records import RunKind

    files = ReportFiles.apart_from(db, json_file, markdown, html)
    chosen = measuring.choose_device(device)
    source = built_in_source(timeout)
    selection = measuring.selection_of(chosen.form, tuple(bench or ()), variant or (), quick=quick)
    # The goals are set for the built-in cases.
    targets = [] if cases else load_targets(provenance.benchmarks_folder(), chosen.form)
    limits = [] if cases else load_limits(provenance.benchmarks_folder())
    with measuring.tuned_side(chosen, plugins or (), with_peers=True) as (side, warnings):
        with reporting(HarnessError):
            groups = group_variants(selection.with_peers(list_cases(source, side), targets), side)
        started = measuring.new_run(
            RunKind.PEERS, chosen, measuring.Labels(project, commit, machine), quick=quick
        )
        ended, measurements = measuring.measure(db, started, source, groups, rounds)
    report = PeerReport.of(ended, measurements, targets, limits)
    files.publish(peers_json(report), [*warnings, *peer_blocks(report)])
    measuring.conclude(db, ended, measurements)
