"""One point of a history: its samples, and where they were taken."""

from collections.abc import Iterator

from kernelgate.dashboard import text
from kernelgate.dashboard.charts import figures, history
from kernelgate.dashboard.controls import View
from kernelgate.dashboard.links import conditions_id
from kernelgate.dashboard.tables import show_table
from kernelgate.history.failures import is_in_module
from kernelgate.history.results import ProjectResults
from kernelgate.history.timelines import Line
from kernelgate.reports import numbers
from kernelgate.reports.document import Table, Text, columns
from kernelgate.reports.references import commit_reference
from kernelgate.store.records import BUILD, Measurement, Run
from kernelgate.store.selection import describe_run

_RANGES = {"asv's 99% interval": ("ci_99_a", "ci_99_b"), "quartiles": ("q_25", "q_75")}
_SAMPLE_ROWS = 10


def show(view: View, results: ProjectResults, run: Run, line: Line, colour: str) -> None:
    found, commit = _measurement(results, run, line), results.commits[run.commit]
    text.heading([f"{line.name} at ", commit_reference(commit)], reveal=f"{run.uid} {line.name}")
    is_alone = (
        sum(each.commit == run.commit for each in results.histories[run.conditions]) == 1 and not run.dirty
    )
    head = run.commit if is_alone else run.uid
    before = view.link(
        "Compare with the one before", "compare", setting=conditions_id(run.conditions), head=head
    )
    text.say(commit.subject or "", [_outcome(found), " ", before])
    if found and found.status != "ok" and found.reason:
        text.command(found.reason)
    if found and any(found.rounds):
        figures.draw(history.samples(found, colour), "samples")
        show_table(view, _sample_table(found))
    details = list(_facts(results.whole(run), found))
    show_table(view, Table("environment", "Environment", columns("of", "details"), details, list))


def _measurement(results: ProjectResults, run: Run, line: Line) -> Measurement | None:
    """The case's own, or the failure of the build or module that kept it from running."""
    code = (case.benchmark for case in results.reader.cases.values() if case.stands_for_code)
    blockers = {name for name in code if name == BUILD or is_in_module(line.case, name)}
    stored = results.read(run, [line.case.benchmark, *blockers])
    return next((each for each in stored if each.name == line.name or each.benchmark in blockers), None)


def _sample_table(found: Measurement) -> Table[tuple[int, float]]:
    def row(sample: tuple[int, float]) -> list[Text]:
        return [numbers.integer(sample[0]), numbers.amount(sample[1], found.unit)]

    samples = [(at, value) for at, values in enumerate(found.rounds, 1) for value in values]
    return Table("samples", "Samples", columns("round", "value"), samples, row, _SAMPLE_ROWS)


def _outcome(found: Measurement | None) -> str:
    if found is None:
        return "This run did not measure it."
    if found.stands_for_code:
        return "The commit did not build." if found.benchmark == BUILD else "Its module did not load."
    if found.value is None:
        return f"It has no value: {found.status}."
    ranges = [
        f"{name} {' to '.join(numbers.quantity(found.stats[key], found.unit) for key in keys)}"
        for name, keys in _RANGES.items()
        if found.stats.keys() >= set(keys)
    ]
    said = "; ".join([numbers.quantity(found.value, found.unit), *ranges])
    if any(found.rounds):
        return f"{said}."
    if found.protocol == "asv":
        return f"{said}. asv kept no samples: it does with --record-samples."
    return f"{said}. Its file has no samples."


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
