"""One point of a history: its samples, and where they were taken."""

from collections.abc import Iterator

from kernelgate.analysis import phrases
from kernelgate.analysis.cases import name_of
from kernelgate.dashboard import text
from kernelgate.dashboard.charts import figures, history
from kernelgate.dashboard.controls import View
from kernelgate.dashboard.tables import table
from kernelgate.dashboard.views import common
from kernelgate.history.ledger import Ledger, setting_of
from kernelgate.history.timelines import Line
from kernelgate.store.records import BUILD, Measurement, Run
from kernelgate.store.selection import describe_run

_RANGES = {"asv's 99% interval": ("ci_99_a", "ci_99_b"), "quartiles": ("q_25", "q_75")}


def show(view: View, ledger: Ledger, run: Run, line: Line, colour: str) -> None:
    stored = ledger.read(run, [line.case.benchmark, BUILD])
    found = next((each for each in stored if name_of(each) in (line.name, BUILD)), None)
    commit = ledger.commits[run.commit]
    text.heading([f"{line.name} at ", common.commit_link(commit)])
    setting = setting_of(run)
    is_alone = sum(each.commit == run.commit for each in ledger.settings[setting]) == 1 and not run.dirty
    head = run.commit if is_alone else run.uid
    before = view.link(
        "Compare with the one before", "compare", setting=common.setting_id(setting), head=head
    )
    text.say(commit.subject or "", [_outcome(found), " ", before])
    if found and found.status != "ok" and found.reason:
        text.command(found.reason)
    if found and any(found.rounds):
        figures.draw(history.samples(found, colour), "samples")
        table(
            view,
            "samples",
            "Samples",
            list(enumerate(found.rounds, 1)),
            ("round", "samples", "least", "most"),
            lambda each: [
                str(each[0]),
                str(len(each[1])),
                *(phrases.quantity(pick(each[1]), found.unit) for pick in (min, max)),
            ],
            lambda each: ({"round": each[0], "value": value, "unit": found.unit} for value in each[1]),
            rows=10,
        )
    table(
        view,
        "environment",
        "Environment",
        list(_facts(ledger.whole(run), found)),
        ("of", "details"),
        lambda each: each,
        lambda each: [{"of": each[0], "details": each[1]}],
    )


def _outcome(found: Measurement | None) -> str:
    if found is None:
        return "This run did not measure it."
    if found.value is None:
        return (
            "The commit did not build." if found.benchmark == BUILD else f"It has no value: {found.status}."
        )
    ranges = [
        f"{name} {' to '.join(phrases.quantity(found.stats[key], found.unit) for key in keys)}"
        for name, keys in _RANGES.items()
        if found.stats.keys() >= set(keys)
    ]
    said = "; ".join([phrases.quantity(found.value, found.unit), *ranges])
    return f"{said}." + " asv kept no samples: it does with --record-samples." * (not any(found.rounds))


def _facts(run: Run, found: Measurement | None) -> Iterator[tuple[str, str]]:
    yield "run", describe_run(run)
    for role, described in (
        ("machine", run.machine),
        ("device", run.device),
        ("environment", run.environment),
    ):
        if described:
            details = (
                f"{key} {value}" for key, value in described.details.items() if value not in ("", None)
            )
            yield role, "; ".join([described.name, *details])
    if found and found.version:
        yield "benchmark version", found.version
