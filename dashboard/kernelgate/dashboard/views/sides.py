"""The controls of Compare: a stored gate, or two sides. Either becomes a call of `kernelgate compare`."""

from collections.abc import Sequence

from kernelgate.dashboard import text
from kernelgate.dashboard.controls import View
from kernelgate.dashboard.data import OpenProject
from kernelgate.dashboard.links import conditions_id
from kernelgate.dashboard.views import common
from kernelgate.history.results import ProjectResults
from kernelgate.history.run_pairs import RunName
from kernelgate.reports.comparisons.stored import CompareRequest
from kernelgate.store.commits import short_hash
from kernelgate.store.records import Conditions, Run, RunKind, Testbed

_NO_GATE, _SAME, _BEFORE, _AS_THE_GATE = "none", "same", "before", "gated"
_DROPPED = " (left the branch)"


def choose_request(view: View, project: OpenProject) -> CompareRequest | None:
    """None, once the page says why there is nothing to compare."""
    results, verdicts = project.results, project.results.verdicts

    def label(head: Run) -> str:
        kind = _DROPPED if results.is_dropped(head) else " (nightly)" if head.kind is RunKind.PAIR else ""
        return f"{verdicts[head.uid]}: {short_hash(head.commit)}, {head.started_at:%Y-%m-%d %H:%M}{kind}"

    heads = sorted((run for run in results.runs if run.uid in results.links), key=results.is_dropped)
    gates = {run.uid: label(run) for run in heads}
    options = ({_NO_GATE: "none: choose two sides"} if results.histories or not gates else {}) | gates
    default = None if _has_two_sides(results) else next(iter(gates), None)
    gate = view.choice("Stored gate", "gate", options, default, hidden=not gates)
    if gate == _NO_GATE:
        return _choose_sides(view, project)
    return CompareRequest(
        RunName(results.links[gate]), RunName(gate), _command(project, [results.links[gate], gate])
    )


def _has_two_sides(results: ProjectResults) -> bool:
    """Runs of different procedures are never compared."""
    procedures = [conditions.procedure for conditions, runs in results.histories.items() for _ in runs[:2]]
    return len(set(procedures)) < len(procedures)


def _choose_sides(view: View, project: OpenProject) -> CompareRequest | None:
    results = project.results
    newest = next((conditions for conditions, runs in results.histories.items() if len(runs) > 1), None)
    if (of_head := common.choose_conditions(view, results, "Head from", newest)) is None:
        return None
    runs = results.histories[of_head]
    is_one_commit = all(run.commit == runs[0].commit for run in runs)
    head = view.choice(
        "Head", "head", _names(results, runs), runs[0].uid if is_one_commit or runs[0].dirty else None
    )
    of_base = _choose_base_conditions(view, results, of_head)
    usual = "the one before the head" if of_base == of_head else "the head's commit, or the latest"
    base = view.choice("Base", "base", {_BEFORE: usual} | _names(results, results.histories[of_base]))
    if base == _BEFORE:
        base = (
            _before(results, runs, head)
            if of_base == of_head
            else _counterpart(runs, head, results.histories[of_base])
        )
    if not base or (base, of_base) == (head, of_head):
        text.answer(
            "Base and head are the same." if base else "There is nothing before this to compare it with."
        )
        text.say("Choose other sides in the sidebar, store another run, or measure two revisions in pairs:")
        text.command(project.source.command("gate", "main"))
        return None
    return _request(project, (base, head), (of_base, of_head), _choose_variants(view, project))


def _choose_base_conditions(view: View, results: ProjectResults, of_head: Conditions) -> Conditions:
    alike = (each for each in results.histories if each != of_head and each.procedure == of_head.procedure)
    others = {conditions_id(each): each for each in alike}
    labels = common.conditions_labels([of_head, *others.values()])
    options = {_SAME: "the same testbed"} | {key: labels[each] for key, each in others.items()}
    default = next(iter(others), None) if len(results.histories[of_head]) == 1 else None
    return others.get(view.choice("Base from", "base-setting", options, default, hidden=not others), of_head)


def _names(results: ProjectResults, runs: Sequence[Run]) -> dict[str, str]:
    """Each commit, and then its runs one by one if it has several."""
    by_commit: dict[str, list[Run]] = {}
    for run in runs:
        by_commit.setdefault(run.commit, []).append(run)
    names = {}
    for commit, own in by_commit.items():
        subject = results.commits[commit].subject or f"{own[0].started_at:%Y-%m-%d}"
        mark = _DROPPED if results.is_dropped(own[0]) else f" ({len(own)} runs)" if own[1:] else ""
        names[commit] = f"{short_hash(commit)}{mark}: {subject[:80]}"
        names |= {run.uid: common.run_label(run) for run in own if len(own) > 1 or run.dirty}
    return names


def _before(results: ProjectResults, runs: Sequence[Run], head: str) -> str:
    at, own = next((at, run) for at, run in enumerate(runs) if head in (run.uid, run.commit))
    earlier = runs[at + 1 :]
    if own.kind.follows_branch:
        on_branch = (run for run in runs if not results.is_dropped(run))
        repeats = [run for run in earlier if run.commit == own.commit]
        earlier = repeats + [
            run for run in on_branch if results.order[run.commit] < results.order[own.commit]
        ]
    if own.uid == head:
        return next((run.uid for run in earlier), "")
    return next((run.commit for run in earlier if run.commit != head), "")


def _counterpart(runs: Sequence[Run], head: str, others: Sequence[Run]) -> str:
    commit = next(run.commit for run in runs if head in (run.uid, run.commit))
    return commit if any(run.commit == commit for run in others) else others[0].commit


def _choose_variants(view: View, project: OpenProject) -> tuple[str, ...]:
    cases = project.results.reader.cases.values()
    names = dict.fromkeys(
        str(case.params["variant"]) for case in cases if "variant" in case.params and not case.facts.is_peer
    )
    usual = ", ".join(project.source.scope.variants) or "all"
    options = {_AS_THE_GATE: f"as the gate: {usual}"} | {f"only {name}": name for name in names}
    chosen = view.choice("Variant", "variant", options, hidden=len(options) == 1)
    return () if chosen == _AS_THE_GATE else (options[chosen],)


def _request(
    project: OpenProject,
    names: tuple[str, str],
    sides: tuple[Conditions, Conditions],
    variants: tuple[str, ...],
) -> CompareRequest:
    """It names only the parts of the conditions in which the project's runs differ."""
    known, options, procedure = project.results.histories, [], sides[0].procedure
    telling = [part for part in Testbed._fields if len({getattr(each.testbed, part) for each in known}) > 1]
    testbeds = [{part: getattr(each.testbed, part) or "" for part in telling} for each in sides]
    for part in telling:
        for value in dict.fromkeys(each[part] for each in testbeds):
            options += [f"--{part}", value]
    if tier := procedure.tier if len({each.procedure.tier for each in known}) > 1 else None:
        options.append(f"--{tier}")
    if kind := procedure.kind if len({run.kind for run in project.results.runs}) > 1 else None:
        options += ["--kind", kind]
    options += [word for name in variants for word in ("--variant", name)]
    first, second = (RunName(name, **testbed) for name, testbed in zip(names, testbeds, strict=True))
    return CompareRequest(
        first, second, _command(project, names, options), tier, variants=variants, kind=kind
    )


def _command(project: OpenProject, names: Sequence[str], options: Sequence[str] = ()) -> str:
    sides = (short_hash(name, 12) for name in names)
    return project.source.command("compare", *sides, *options, "--project", project.name)
