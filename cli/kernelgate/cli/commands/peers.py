"""`kernelgate peers`."""

from kernelgate.cli import options
from kernelgate.cli.errors import reporting


def peers(
    quick: options.Quick = False,
    bench: options.Benches = None,
    variant: options.Variants = None,
    cases: options.Cases = None,
    plugins: options.Plugins = None,
    device: options.Device = None,
    rounds: options.Rounds = None,
    timeout: options.Timeout = None,
    commit: options.Commit = None,
    machine: options.Machine = None,
    project: options.Project = options.DEFAULT_PROJECT,
    db: options.Db = options.DEFAULT_DB,
    json_file: options.Json = None,
) -> None:
    """Measure the library beside numpy, scipy, scikit-learn, CLBlast, PyTorch and the device's ceilings."""
    from kernelgate.cli import measuring
    from kernelgate.cli.reports.peers import report_peers
    from kernelgate.harness import lineup, provenance
    from kernelgate.harness.errors import HarnessError

    options.keep_apart(db, json_file)
    chosen = measuring.choose_device(device)
    entries = measuring.find_entries(chosen, timeout, plugins or (), with_peers=True)
    # The goals are set for the built-in cases.
    targets = [] if cases else lineup.load_targets(provenance.benchmarks_folder(), chosen.form)
    limits = [] if cases else lineup.load_limits(provenance.benchmarks_folder())
    with reporting(HarnessError):
        entries = lineup.with_peers(
            entries, targets, tuple(bench or ()), variant or (), chosen.form if quick else None
        )
    started = measuring.new_run("peers", chosen, measuring.Labels(project, commit, machine), quick=quick)
    ended, measurements = measuring.measure(db, started, entries, rounds)
    report_peers(ended, measurements, targets, limits, json_file)
    measuring.conclude(db, ended, measurements)
