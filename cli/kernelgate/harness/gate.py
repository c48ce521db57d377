"""A gate from end to end: resolve, build, list, measure, judge."""

import secrets
import tempfile
import uuid
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from kernelgate.analysis.phrases import count
from kernelgate.analysis.rules import Patterns
from kernelgate.analysis.verdict import Judgement
from kernelgate.harness import provenance, recording, revisions, scope, sides
from kernelgate.harness.arena import Arena
from kernelgate.harness.duel import Duel
from kernelgate.harness.errors import BuildError
from kernelgate.harness.host import Host, Setup
from kernelgate.harness.provenance import ChosenDevice
from kernelgate.harness.terms import Terms, settle_terms
from kernelgate.store.records import Described, Run


@dataclass(frozen=True, kw_only=True)
class GateRequest(Setup):
    """What is not given comes from the base's settings."""

    base: str
    head: str | None = None
    base_suite: bool = False
    threshold: float | None = None
    budget: float | None = None
    accept: Patterns = ()
    outputs: Sequence[Path] = ()
    """The files that the command writes, which are no edits of the working tree."""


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
    chosen = scope.Scope.of(request, device and device.form)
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
