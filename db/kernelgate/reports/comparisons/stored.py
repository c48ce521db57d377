"""Makes the comparison that `compare` and the Compare page are asked for."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

from kernelgate.analysis import evidence
from kernelgate.analysis.cases import pair_cases
from kernelgate.analysis.rules import Patterns, Rules, Scope
from kernelgate.analysis.variant_patterns import UnknownVariantError, expand, require_matches, variants_of
from kernelgate.analysis.verdict import SEVERITY, judge
from kernelgate.history.causes import changed_details
from kernelgate.history.comparing import (
    judge_chain,
    lies_between,
    nightly_pairs_across,
    pooled,
    unpaired_evidence,
    within,
)
from kernelgate.history.results import ProjectResults
from kernelgate.history.run_pairs import RunName, RunPair, find_run_pair
from kernelgate.reports.comparisons.report import Comparison
from kernelgate.reports.comparisons.sentences import case_notes
from kernelgate.reports.document import Name, Reference, Text
from kernelgate.reports.references import GateTarget
from kernelgate.store.commits import short_hash
from kernelgate.store.errors import StoreError
from kernelgate.store.records import BUILD, Measurement, RunKind
from kernelgate.store.selection import describe_testbed
from kernelgate.wording import count

_MOST_NAMED_PAIRS = 3


@dataclass(frozen=True)
class CompareRequest:
    """The arguments and options of `compare`."""

    first: RunName
    second: RunName
    command: str
    tier: str | None = None
    threshold: float | None = None
    accept: Patterns = ()
    bench: Patterns = ()
    variants: tuple[str, ...] = ()
    kind: RunKind | None = None


def compare_stored(
    projects: Sequence[ProjectResults],
    request: CompareRequest,
    own_scope: Callable[[], Scope],
    resolve: Callable[[str], str] = str,
) -> Comparison:
    """`own_scope` is for runs that are no gate. `resolve` gives the commit that a name stands for."""
    request = _with_named_variants(projects, request)
    results, pair = _find(projects, request, resolve)
    base, head = pair.base[-1], pair.head[-1]
    is_as_gated = pair.is_paired and head.uid in results.links
    gate = results.gates([head.uid if is_as_gated else base.uid])[0] if pair.is_paired else None
    scope = _scope(request, Scope(Rules.from_stored(gate.rules)) if gate else results.fitting(own_scope()))
    stored = [[results.read(run) for run in side] for side in (pair.base, pair.head)]
    if _build_log(stored[0][-1]):
        raise StoreError(
            f"{short_hash(base.commit, 10)} did not build, so it has no results: choose another base"
        )
    before, after = (pooled([within(scope, each) for each in side]) for side in stored)
    new, reached = (set(gate.new_cases), set(gate.reached_cases)) if gate else ((), ())
    cases = pair_cases(before, after, scope.rules, new, reached)
    if not cases and (request.bench or request.variants):
        raise StoreError("no stored result matches that choice: `kernelgate export` lists what is there")
    judgement = judge(
        cases, evidence.paired(cases) if gate else unpaired_evidence(results, pair, cases), scope.rules
    )
    if log := _build_log(stored[1][-1]) or (gate.build_log if gate and is_as_gated else None):
        judgement = replace(judgement, verdict="broken")
    notes = [*_origins(pair), *case_notes(judgement, scope.rules)]
    if gate:
        said = {"".join(note) for note in notes}
        earlier = [Name(note) for note in gate.notes if is_as_gated and note not in said]
        how = "A nightly measured this pair, like " if head.kind is RunKind.PAIR else "Measured by "
        notes = [[how, Name(gate.command), "."], *notes, *earlier]
    names = {case.name for case in cases}
    comparison = Comparison(
        judgement,
        scope.rules,
        base,
        head,
        request.command,
        pair.is_paired,
        notes=notes,
        build_log=log,
        explanations=[each for each in gate.explanations if each.case in names]
        if gate and is_as_gated
        else (),
        commits=(results.commits[base.commit], results.commits[head.commit]),
    )
    if gate or judgement.verdict != "inconclusive":
        return comparison
    return _through_nightly_pairs(results, pair, comparison, scope)


def _with_named_variants(projects: Sequence[ProjectResults], request: CompareRequest) -> CompareRequest:
    if not request.variants or not projects:
        return request
    known = variants_of(case for each in projects for case in each.reader.cases.values())
    try:
        require_matches(request.variants, known, known)
    except UnknownVariantError as error:
        raise StoreError(str(error)) from error
    return replace(request, variants=expand(request.variants, known))


def _find(
    projects: Sequence[ProjectResults], request: CompareRequest, resolve: Callable[[str], str]
) -> tuple[ProjectResults, RunPair]:
    by_name = {each.project: each for each in projects}
    runs = [
        run
        for each in projects
        for run in each.runs
        if request.tier in (None, run.tier) and request.kind in (None, run.kind)
    ]
    runs.sort(key=lambda run: run.started_at, reverse=True)
    asked = Scope(bench=request.bench, variants=request.variants)
    pair = find_run_pair(
        runs,
        {head: base for each in projects for head, base in each.links.items()},
        (request.first, request.second),
        resolve,
        size=lambda run: len(within(asked, by_name[run.project].read(run))),
        severity=lambda run: SEVERITY.index(by_name[run.project].verdicts.get(run.uid, "pass")),
    )
    return by_name[pair.head[-1].project], pair


def _scope(request: CompareRequest, usual: Scope) -> Scope:
    rules = replace(
        usual.rules,
        threshold=request.threshold or usual.rules.threshold,
        accept=request.accept or usual.rules.accept,
    )
    return Scope(rules, request.bench or usual.bench, request.variants or usual.variants)


def _through_nightly_pairs(
    results: ProjectResults, pair: RunPair, separate: Comparison, scope: Scope
) -> Comparison:
    """Where separate runs cannot tell, the pairs that nightlies measured between the two commits may."""
    pairs = nightly_pairs_across(results, separate.base, separate.head)
    chained = judge_chain(results, pairs, (separate.base.commit, separate.head.commit), scope)
    left = len(separate.judgement.cases) - len(chained.cases) if chained else 0
    if chained and (chained.verdict == "regression" or (chained.verdict == "pass" and not left)):
        nights = count(len(pairs), "nightly pair")
        note = f"The separate runs could not tell, so the ratios are from the {nights} between these commits."
        if left:
            note += f" Those leave out {count(left, 'case')}."
        if pairs[1:]:
            note += " Each night had its own speed, so no times are shown."
        notes = [note, *separate.notes]
        return replace(
            separate, judgement=chained, is_paired=True, notes=notes, has_comparable_values=not pairs[1:]
        )
    for start, end in pairs:
        wider = judge_chain(results, [(start, end)], (start.commit, end.commit), scope)
        if wider and wider.verdict == "regression" and lies_between(results, wider, (start, end), pair):
            span = f"{short_hash(start.commit)}..{short_hash(end.commit)}"
            said = [
                "The figures are from the nightly pair of ",
                Name(span),
                ". The separate runs of its commits put the whole change between these two.",
            ]
            return replace(separate, judgement=wider, is_paired=True, notes=[said, *separate.notes])
    warnings: list[Text] = [
        [
            "Warning: a nightly's pair over some of these commits found a regression: ",
            Reference(f"kernelgate compare {base.uid[:8]} {head.uid[:8]}", GateTarget(head.uid)),
            ".",
        ]
        for base, head in pairs
        if results.verdicts[head.uid] == "regression"
    ]
    return replace(separate, notes=[*warnings[:_MOST_NAMED_PAIRS], *separate.notes])


def _build_log(measurements: Sequence[Measurement]) -> str | None:
    return next((each.reason for each in measurements if each.benchmark == BUILD), None)


def _origins(pair: RunPair) -> Iterator[Text]:
    for label, side in (("base", pair.base), ("head", pair.head)):
        last = side[-1]
        runs = f"{len(side)} {last.tier} runs, the latest " if len(side) > 1 else f"{last.tier} run "
        yield [
            f"The {label} is {runs}",
            Name(last.uid[:8]),
            f" of {last.started_at:%Y-%m-%d %H:%M} UTC, on ",
            Name(describe_testbed(last)),
            ".",
        ]
    base, head = pair.base[-1], pair.head[-1]
    if not pair.is_paired and base.testbed == head.testbed:
        for cause, how in changed_details(base, head).items():
            yield [f"Warning: the {cause} changed between these runs: ", Name(how), "."]
