"""The choices and notices that several pages have."""

import hashlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import Future

import streamlit as st

from kernelgate.analysis.events import Place, Shift
from kernelgate.dashboard import source, text
from kernelgate.dashboard.controls import View
from kernelgate.dashboard.data import Project
from kernelgate.dashboard.surveys import Survey
from kernelgate.dashboard.text import Link
from kernelgate.history.changes import short
from kernelgate.history.ledger import Ledger, Setting
from kernelgate.reports.document import code_span
from kernelgate.store.records import Commit, Measurement, Run

ALL = "*"
"""In a URL: every value of a parameter."""

_KINDS = {"run": "runs", "nightly": "nightlies", "asv": "asv results"}
_PROTOCOLS = {"median": "medians, before format 0002"}
_POLL_SECONDS = 1
_FEW_RUNS = 30


def setting_id(setting: Setting) -> str:
    """Shared links hold it. Those to asv's results and to medians were made without the protocol."""
    key = (*setting.place, *(setting[1:] if setting.protocol == "mean" else setting[1:-1]))
    return hashlib.sha256(ascii(key).encode()).hexdigest()[:8]


def setting_labels(settings: Iterable[Setting]) -> dict[Setting, str]:
    """Short enough for a select box: they say only what tells the settings apart."""
    rows = {
        each: (
            each.tier,
            _KINDS[each.kind],
            each.place.device,
            each.place.machine,
            each.place.environment,
            _PROTOCOLS.get(each.protocol),
        )
        for each in settings
    }
    telling = [at for at, column in enumerate(zip(*rows.values(), strict=True)) if len(set(column)) > 1]
    return {
        setting: ", ".join(filter(None, (row[at] for at in telling)))
        or setting.place.device
        or setting.place.machine
        for setting, row in rows.items()
    }


def describe_place(place: Place) -> str:
    return ", ".join(filter(None, (place.device, place.machine, place.environment)))


def choose_setting(
    view: View, ledger: Ledger, label: str = "Results from", default: Setting | None = None
) -> Setting | None:
    """None, once the page says why there is none."""
    if not ledger.settings:
        text.answer(f"{ledger.project} has no results that this page can show.")
        gates, peers = view.link("Compare", "compare"), view.link("Roofline", "roofline")
        text.say(
            ["Gates are on ", gates, ", and runs beside peers on ", peers, "."],
            "Any of these commands stores results for this page:",
        )
        offer_commands()
        return None
    by_id = {setting_id(setting): setting for setting in ledger.settings}
    labels = {setting_id(setting): words for setting, words in setting_labels(ledger.settings).items()}
    return by_id[view.choice(label, "setting", labels, default and setting_id(default), remembered=True)]


def offer_commands() -> None:
    calls = (("run", "--quick"), ("nightly",), ("import", ".asv/results", "--repo", "."))
    text.command("\n".join(source.current().command(*words) for words in calls))


def benchmarks_of(ledger: Ledger, setting: Setting) -> tuple[list[str], list[str]]:
    """Those of the latest run, and the others. Of a long history, the others are all that it may have had."""
    runs, cases = ledger.settings[setting], ledger.reader.cases

    def within(some: Sequence[Run]) -> list[str]:
        found = dict.fromkeys(cases[key].benchmark for key in ledger.reader.series_in(ledger.parts(some)))
        return [name for name in found if name in ledger.benchmarks]

    latest = within(runs[:1])
    others = within(runs[1:]) if len(runs) <= _FEW_RUNS else ledger.benchmarks
    return latest, sorted(set(others) - set(latest))


def choose_benchmark(
    view: View, ledger: Ledger, setting: Setting, default: Callable[[list[str]], str]
) -> str | None:
    """`default` picks among those of the latest run. What is recorded beside another is no default."""
    latest, others = benchmarks_of(ledger, setting)
    if not latest and not others:
        text.answer("No case has ended in these runs.")
        return None
    main = [name for name in latest or others if "beside" not in ledger.newest_case(name).facts]
    labels = {name: name for name in (*main, *latest)} | {name: f"{name} (earlier)" for name in others}
    return view.choice("Benchmark", "benchmark", labels, default(main or list(labels)), remembered=True)


def param_values(cases: Iterable[Mapping[str, object]]) -> dict[str, list[str]]:
    found: dict[str, dict[str, None]] = {}
    for params in cases:
        for name, value in params.items():
            found.setdefault(name, {})[str(value)] = None
    return {name: list(values) for name, values in found.items()}


def param_key(name: str) -> str:
    return f"p.{name}"


def choose_param(view: View, name: str, values: Sequence[str], default: str = ALL) -> str:
    return view.choice(
        code_span(name), param_key(name), {ALL: "all", **{value: value for value in values}}, default
    )


def history_link(
    view: View, label: str, setting: Setting | None, case: Measurement | Shift, **more: str
) -> Link | str:
    if setting is None:
        return label
    params = {param_key(name): str(value) for name, value in case.params.items()}
    return view.link(
        label, "history", setting=setting_id(setting), benchmark=case.benchmark, **params, **more
    )


def run_label(run: Run) -> str:
    edits = " with edits" * bool(run.dirty)
    return f"{run.started_at.isoformat(' ', 'minutes')}, {short(run.commit)}{edits}, run {run.uid[:8]}"


def commit_link(commit: Commit) -> Link | str:
    return text.outside(short(commit.hash), commit.url)


def surveyed(project: Project) -> Survey | None:
    """Says so while newer results are being searched, and draws the page again when they have been."""
    progress = project.survey()
    search = progress.search
    if search and search.done() and search.exception():
        text.notice(f"The search for changes failed, so events may be missing: {search.exception()}")
    elif search:
        _await(search, "are of the results before those" if progress.survey else "appear in a moment")
    return progress.survey


@st.fragment(run_every=_POLL_SECONDS)
def _await(search: Future[None], meanwhile: str) -> None:
    if search.done():
        st.rerun()
    text.notice(f"New results are being searched for changes. Events and trends {meanwhile}.")
