"""A gate from end to end: resolve, build, list, measure, judge."""

import secrets
import tempfile
import uuid
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Protocol

from kernelgate.analysis.phrases import count
from kernelgate.analysis.rules import Patterns
from kernelgate.analysis.verdict import Judgement
from kernelgate.harness import provenance, recording, revisions, scope, sides
from kernelgate.harness.arena import Arena
from kernelgate.harness.duel import Duel
from kernelgate.harness.errors import BuildError
from kernelgate.harness.provenance import ChosenDevice
from kernelgate.harness.terms import Terms, settle_terms
from kernelgate.store.database import Database
from kernelgate.store.gates import save_gate
from kernelgate.store.records import Described, Gate, Run
from kernelgate.store.writing import Writer


@dataclass(frozen=True, kw_only=True)
class GateRequest:
    """What is not given comes from the base's settings."""

    base: str
    head: str | None = None
    config: Path | None = None
    repo: Path | None = None
    base_suite: bool = False
    environment: str | None = None
    threshold: float | None = None
    budget: float | None = None
    bench: Patterns = ()
    variants: Sequence[str] = ()
    cases: Sequence[Path] = ()
    accept: Patterns = ()
    device: str | None = None
    project: str | None = None
    machine: str | None = None
    outputs: Sequence[Path] = ()
    """The files that the command writes, which are no edits of the working tree."""


class Host(Protocol):
    """What a gate needs of the command that runs it."""

    def tell(self, line: str) -> None: ...

    def choose_device(self, text: str | None) -> ChosenDevice: ...

    def progress(self) -> AbstractContextManager[Callable[[float, str], None]]:
        """Gives a function to call with the share of the budget that is spent, and the case."""
        ...


@dataclass(frozen=True, kw_only=True)
class GateResult:
    kind: revisions.Kind
    terms: Terms
    base: Run
    head: Run
    judgement: Judgement
    duel: Duel
    interrupted: bool = False
    build_log: str | None = None
    is_same_code: bool = False
    shared_location: Path | None = None
    differing_packages: Mapping[str, tuple[str, str]] = field(default_factory=dict)
    other_environments: Sequence[str] = ()

    @property
    def setbacks(self) -> dict[str, str]:
        return {match.entry.name: match.setback for match in self.duel.matches if match.setback}


def run_gate(request: GateRequest, host: Host) -> GateResult:
    """A Ctrl-C while measuring ends it early, with what was measured."""
    device = host.choose_device(request.device) if request.device else None
    with tempfile.TemporaryDirectory(prefix="kernelgate-", ignore_cleanup_errors=True) as folder:
        scratch = Path(folder)
        found = revisions.resolve(
            request.base, request.head, request.config, request.repo, scratch, request.outputs
        )
        terms = settle_terms(found, base_suite=request.base_suite)
        with sides.prepare(found, terms, request.environment, scratch, host.tell) as ready:
            return _contest(request, host, found, terms, ready, device, scratch)


def store_gate(database: Database, base: Run, head: Run, duel: Duel, report: Mapping[str, Any]) -> None:
    writer = Writer(database)
    for name, run in (("base", base), ("head", head)):
        writer.save(run, duel.measurements(name))
    save_gate(database, Gate(base_uid=base.uid, head_uid=head.uid, verdict=report["verdict"], report=report))


def _contest(
    request: GateRequest, host: Host, found: revisions.Revisions, terms: Terms, ready: sides.Sides,
    device: ChosenDevice | None, scratch: Path,
) -> GateResult:  # fmt: skip
    settings, started = terms.settings, recording.now()
    rules = replace(
        settings.rules, threshold=request.threshold or settings.rules.threshold, accept=request.accept
    )
    duel = Duel([], (), rules, request.budget or settings.budget, Arena(secrets.randbits(32), scratch))

    def run_of(revision: revisions.Revision, environment: Described, *, is_finished: bool = True) -> Run:
        return Run(
            uid=uuid.uuid4().hex, project=request.project or terms.project.name, commit=revision.commit,
            dirty=revision.dirty, machine=provenance.this_machine(request.machine),
            device=device and device.described, environment=environment, kind="gate", tier="gate",
            seed=duel.arena.seed, started_at=started, finished_at=recording.now() if is_finished else None,
        )  # fmt: skip

    if isinstance(ready.head, BuildError):
        return GateResult(
            kind=found.kind, terms=terms, duel=duel, judgement=Judgement("broken", (), ()),
            base=run_of(found.base, ready.base.environment),
            head=run_of(found.head, Described(ready.base.environment.name)), build_log=str(ready.head),
        )  # fmt: skip
    listing = scope.list_cases(ready.base.side, ready.head.side, terms)
    sides.require_own_code(ready.base.location, listing.base.location, listing.head.location)
    if device is None and any(entry.tiers for entry in listing.entries):
        device = host.choose_device(None)
    chosen = scope.Scope.of(request.bench, request.variants, device and device.form, request.cases)
    wanted = chosen.or_gated(settings)
    card = scope.draw_card(listing, ready.base.on(device), ready.head.on(device), terms, wanted)
    duel.matches, duel.new = card.matches, card.new
    playing = sum(bool(match.sides) for match in card.matches)
    host.tell(f"Measuring {count(playing, 'case')} for at most {duel.budget:g} s")
    interrupted = False
    try:
        with host.progress() as advance:
            duel.run(advance)
    except KeyboardInterrupt:
        interrupted = True
    return GateResult(
        kind=found.kind,
        terms=terms,
        duel=duel,
        judgement=duel.judgement(),
        base=run_of(found.base, ready.base.environment, is_finished=not interrupted),
        head=run_of(found.head, ready.head.environment, is_finished=not interrupted),
        other_environments=ready.other_environments,
        interrupted=interrupted,
        is_same_code=(found.base.commit, found.base.build_key) == (found.head.commit, found.head.build_key),
        shared_location=ready.base.location if ready.base.location == ready.head.location else None,
        differing_packages=sides.differing_packages(ready.base, ready.head, terms.project.name),
    )
