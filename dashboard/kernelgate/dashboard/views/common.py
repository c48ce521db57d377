"""The choices and notices that several pages have."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import Future

import streamlit as st

from kernelgate.dashboard import source, text
from kernelgate.dashboard.controls import View
from kernelgate.dashboard.data import OpenProject
from kernelgate.dashboard.links import conditions_id, param_key
from kernelgate.dashboard.searches import Progress
from kernelgate.history.results import RECENT_RUNS, ProjectResults
from kernelgate.reports.markdown import code_span
from kernelgate.store.commits import short_hash
from kernelgate.store.records import Conditions, Run, RunKind

ALL = "*"
"""In a URL: every value of a parameter."""

_KINDS = {
    RunKind.RUN: "runs",
    RunKind.NIGHTLY: "nightlies",
    RunKind.ASV: "asv results",
    RunKind.IMPORTED: "imported results",
}
_PROTOCOLS = {"median": "medians of short samples"}
_POLL_SECONDS = 1


def conditions_labels(every: Iterable[Conditions]) -> dict[Conditions, str]:
    """Short enough for a select box: they say only what tells the conditions apart."""

    def parts(conditions: Conditions) -> tuple[str | None, ...]:
        (machine, device, environment), (kind, tier, protocol) = conditions
        return tier, _KINDS[kind], device, machine, environment, _PROTOCOLS.get(protocol)

    rows = {each: parts(each) for each in every}
    telling = [at for at, column in enumerate(zip(*rows.values(), strict=True)) if len(set(column)) > 1]
    return {
        each: ", ".join(filter(None, (row[at] for at in telling)))
        or each.testbed.device
        or each.testbed.machine
        for each, row in rows.items()
    }


def choose_conditions(
    view: View, results: ProjectResults, label: str = "Results from", default: Conditions | None = None
) -> Conditions | None:
    """None, once the page says why there are none."""
    if not results.histories:
        text.answer(f"{results.project} has no results that this page can show.")
        gates, peers = view.link("Compare", "compare"), view.link("Roofline", "roofline")
        searches = view.link("Tuning", "tuning")
        text.say(
            ["Gates are on ", gates, ", runs beside peers on ", peers, ", and searches on ", searches, "."],
            "Any of these commands stores results for this page:",
        )
        offer_commands()
        return None
    by_id = {conditions_id(each): each for each in results.histories}
    labels = {conditions_id(each): words for each, words in conditions_labels(results.histories).items()}
    return by_id[view.choice(label, "setting", labels, default and conditions_id(default), remembered=True)]


def offer_commands() -> None:
    calls = (("run", "--quick"), ("nightly",), ("import", ".asv/results", "--repo", "."))
    text.command("\n".join(source.current().command(*words) for words in calls))


def benchmarks_of(results: ProjectResults, conditions: Conditions) -> tuple[list[str], list[str]]:
    """Those of the latest run that has any, and the others. A long history may have had all the others."""
    runs, cases = results.histories[conditions], results.reader.cases

    def within(some: Sequence[Run]) -> list[str]:
        found = (cases[key] for key in results.reader.series_in(results.parts(some)))
        return list(dict.fromkeys(case.benchmark for case in found if not case.stands_for_code))

    latest = next(filter(None, (within([run]) for run in runs[:RECENT_RUNS])), [])
    every = (name for name in results.benchmarks if not results.newest_case(name).stands_for_code)
    return latest, sorted(set(within(runs) if len(runs) <= RECENT_RUNS else every) - set(latest))


def choose_benchmark(
    view: View, results: ProjectResults, conditions: Conditions, default: Callable[[list[str]], str]
) -> str | None:
    """`default` picks among those of the latest run. What is recorded beside another is no default."""
    latest, others = benchmarks_of(results, conditions)
    if not latest and not others:
        is_broken = bool(results.reader.series_in(results.parts(results.histories[conditions][:1])))
        text.answer(
            "The latest commit does not build or import." if is_broken else "No case has ended in these runs."
        )
        return None
    main = [name for name in latest or others if not results.newest_case(name).facts.beside]
    labels = {name: name for name in (*main, *latest)} | {name: f"{name} (earlier)" for name in others}
    return view.choice("Benchmark", "benchmark", labels, default(main or list(labels)), remembered=True)


def param_values(cases: Iterable[Mapping[str, object]]) -> dict[str, list[str]]:
    found: dict[str, dict[str, None]] = {}
    for params in cases:
        for name, value in params.items():
            found.setdefault(name, {})[str(value)] = None
    return {name: list(values) for name, values in found.items()}


def choose_param(view: View, name: str, values: Sequence[str], default: str = ALL) -> str:
    return view.choice(
        code_span(name), param_key(name), {ALL: "all", **{value: value for value in values}}, default
    )


def commit_label(run: Run) -> str:
    return f"{short_hash(run.commit)} with edits" if run.dirty else short_hash(run.commit)


def run_label(run: Run) -> str:
    return f"{run.started_at.isoformat(' ', 'minutes')}, {commit_label(run)}, run {run.uid[:8]}"


def searched(project: OpenProject) -> Progress:
    """Says so while newer results are being searched, and draws the page again when they have been."""
    progress = project.searched()
    search = progress.search
    if search and search.done() and search.exception():
        text.notice(f"The search for changes failed, so events may be missing: {search.exception()}")
    elif search:
        _await(search, "are of the results before those" if progress.found else "appear in a moment")
    return progress


@st.fragment(run_every=_POLL_SECONDS)
def _await(search: Future[None], meanwhile: str) -> None:
    if search.done():
        st.rerun()
    text.notice(f"New results are being searched for changes. Events and trends {meanwhile}.")
