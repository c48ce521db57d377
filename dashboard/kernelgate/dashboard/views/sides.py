"""The controls of Compare: a stored gate, or two sides. Either becomes a call of `kernelgate compare`."""

from collections.abc import Sequence

from kernelgate.analysis.events import Place
from kernelgate.dashboard import text
from kernelgate.dashboard.controls import View
from kernelgate.dashboard.data import Project
from kernelgate.dashboard.views import common
from kernelgate.history.changes import short
from kernelgate.history.ledger import Ledger, Setting
from kernelgate.reports.comparing import CompareRequest
from kernelgate.store.commits import short_hash
from kernelgate.store.gates import gate_verdicts
from kernelgate.store.matchups import Wanted
from kernelgate.store.records import Run

_NO_GATE, _SAME, _BEFORE, _AS_THE_GATE = "none", "same", "before", "gated"


def choose_request(view: View, project: Project) -> CompareRequest | None:
    """None, once the page says why there is nothing to compare."""
    ledger, verdicts = project.ledger, gate_verdicts(project.ledger.database)
    gates = {
        run.uid: f"{verdicts[run.uid]}: {short(run.commit)}, {run.started_at:%Y-%m-%d %H:%M}"
        + " (nightly)" * (run.kind == "pair")
        for run in ledger.runs
        if run.uid in ledger.links and run.uid in verdicts
    }
    options = ({_NO_GATE: "none: choose two sides"} if ledger.settings or not gates else {}) | gates
    default = None if _has_two_sides(ledger) else next(iter(gates), None)
    gate = view.choice("Stored gate", "gate", options, default, hidden=not gates)
    if gate == _NO_GATE:
        return _choose_sides(view, project)
    return CompareRequest(
        Wanted(ledger.links[gate]), Wanted(gate), _command(project, [ledger.links[gate], gate])
    )


def _has_two_sides(ledger: Ledger) -> bool:
    """Quick and full runs are never compared."""
    alike = [setting[1:] for setting, runs in ledger.settings.items() for _ in runs[:2]]
    return len(set(alike)) < len(alike)


def _choose_sides(view: View, project: Project) -> CompareRequest | None:
    ledger = project.ledger
    longest = next((setting for setting, runs in ledger.settings.items() if len(runs) > 1), None)
    if (there := common.choose_setting(view, ledger, "Head from", longest)) is None:
        return None
    runs = ledger.settings[there]
    is_one_commit = all(run.commit == runs[0].commit for run in runs)
    head = view.choice(
        "Head", "head", _names(ledger, runs), runs[0].uid if is_one_commit or runs[0].dirty else None
    )
    others = {
        common.setting_id(each): each for each in ledger.settings if each != there and each[1:] == there[1:]
    }
    labels = common.setting_labels([there, *others.values()])
    places = {_SAME: "the same place"} | {key: labels[each] for key, each in others.items()}
    here = others.get(
        view.choice(
            "Base from",
            "base-setting",
            places,
            next(iter(others), None) if len(runs) == 1 else None,
            hidden=not others,
        ),
        there,
    )
    usual = "the one before the head" if here == there else "the head's commit, or the latest"
    base = view.choice("Base", "base", {_BEFORE: usual} | _names(ledger, ledger.settings[here]))
    if base == _BEFORE:
        base = _before(runs, head) if here == there else _counterpart(runs, head, ledger.settings[here])
    if not base or (base, here) == (head, there):
        text.answer(
            "There is nothing before this to compare it with." if not base else "Base and head are the same."
        )
        text.say("Choose other sides in the sidebar, store another run, or measure two revisions in pairs:")
        text.command(project.source.command("gate", "main"))
        return None
    return _request(project, (base, head), (here, there), _choose_variants(view, project))


def _names(ledger: Ledger, runs: Sequence[Run]) -> dict[str, str]:
    """Each commit, and then its runs one by one if it has several."""
    by_commit: dict[str, list[Run]] = {}
    for run in runs:
        by_commit.setdefault(run.commit, []).append(run)
    names = {}
    for commit, own in by_commit.items():
        subject = ledger.commits[commit].subject or f"{own[0].started_at:%Y-%m-%d}"
        names[commit] = f"{short(commit)}{f' ({len(own)} runs)' * (len(own) > 1)}: {subject[:80]}"
        names |= {run.uid: common.run_label(run) for run in own if len(own) > 1 or run.dirty}
    return names


def _before(runs: Sequence[Run], head: str) -> str:
    at = next(at for at, run in enumerate(runs) if head in (run.uid, run.commit))
    if runs[at].uid == head:
        return next((run.uid for run in runs[at + 1 :]), "")
    return next((run.commit for run in runs[at:] if run.commit != head), "")


def _counterpart(runs: Sequence[Run], head: str, others: Sequence[Run]) -> str:
    commit = next(run.commit for run in runs if head in (run.uid, run.commit))
    return commit if any(run.commit == commit for run in others) else others[0].commit


def _choose_variants(view: View, project: Project) -> tuple[str, ...]:
    names = common.param_values(
        case.params for case in project.ledger.reader.cases.values() if not case.facts.get("peer")
    )
    usual = ", ".join(project.source.scope.variants) or "all"
    options = {_AS_THE_GATE: f"as the gate: {usual}"} | {
        f"only {name}": name for name in names.get("variant", ())
    }
    chosen = view.choice("Variant", "variant", options, hidden=len(options) == 1)
    return () if chosen == _AS_THE_GATE else (options[chosen],)


def _request(
    project: Project, names: tuple[str, str], settings: tuple[Setting, Setting], variants: tuple[str, ...]
) -> CompareRequest:
    """It names only the parts of a place in which the project's runs differ."""
    known, options = project.ledger.settings, []
    telling = [part for part in Place._fields if len({getattr(each.place, part) for each in known}) > 1]
    places = [{part: getattr(each.place, part) or "" for part in telling} for each in settings]
    for part in telling:
        options += [
            word for value in dict.fromkeys(each[part] for each in places) for word in (f"--{part}", value)
        ]
    tier = settings[0].tier if len({each.tier for each in known}) > 1 else None
    kind = settings[0].kind if len({run.kind for run in project.ledger.runs}) > 1 else None
    options += [f"--{tier}"] * bool(tier) + (["--kind", kind] if kind else [])
    options += [word for name in variants for word in ("--variant", name)]
    first, second = (Wanted(name, **place) for name, place in zip(names, places, strict=True))
    return CompareRequest(
        first, second, _command(project, names, options), tier, variants=variants, kind=kind
    )


def _command(project: Project, names: Sequence[str], options: Sequence[str] = ()) -> str:
    sides = (short_hash(name, 12) for name in names)
    return project.source.command("compare", *sides, *options, "--project", project.name)
