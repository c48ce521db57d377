"""Finds the suite's cases on both sides, and keeps those that the gate is to judge."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace

from kernelgate.analysis import rules
from kernelgate.analysis.rules import Patterns
from kernelgate.harness.arena import Match
from kernelgate.harness.catalog import Entry, Survey, no_match, require_variants, survey
from kernelgate.harness.engine import Contender, Outcome
from kernelgate.harness.errors import HarnessError
from kernelgate.harness.host import Setup
from kernelgate.harness.settings import TIERS, Settings
from kernelgate.harness.terms import Terms
from kernelgate.harness.worker import Side
from kernelgate.store.shards import Shard


@dataclass(frozen=True)
class Scope:
    bench: Patterns = ()
    variants: Sequence[str] = ()
    tier: str | None = None
    device_kind: str | None = None
    are_variants_asked: bool = False
    """Whether the variants come from the command line, where one that no case has is a mistake."""
    shard: Shard | None = None
    cases: Collection[str] = ()
    """If there are any, only the cases of these names."""
    are_cases_own: bool = False
    """Whether only those of the user's files are wanted."""

    @classmethod
    def of(cls, setup: Setup, device_kind: str | None) -> "Scope":
        """What the command line chooses."""
        return cls(
            bench=setup.bench, variants=setup.variants, device_kind=device_kind, shard=setup.shard,
            are_variants_asked=bool(setup.variants), are_cases_own=bool(setup.cases),
        )  # fmt: skip

    def or_gated(self, settings: Settings) -> "Scope":
        """Where it chooses nothing, what the gate judges."""
        return replace(
            self,
            bench=self.bench or settings.bench,
            variants=self.variants or settings.variants,
            tier=None if self.bench else settings.tier,
        )

    def admits(self, entry: Entry) -> bool:
        tier = entry.tiers.get(self.device_kind or "", TIERS[0])
        return (
            self.names(entry, self.variants)
            and entry.suits(self.device_kind)
            and (not self.cases or entry.name in self.cases)
            and (not self.are_cases_own or "use" in entry.facts)
            and (not self.shard or self.shard.holds(entry.case))
            and TIERS.index(tier) <= TIERS.index(self.tier or TIERS[-1])
        )

    def names(self, entry: Entry, variants: Sequence[str] = ()) -> bool:
        chosen = rules.Scope(bench=self.bench, variants=tuple(variants))
        return chosen.holds(entry.contender.benchmark, entry.params, entry.facts)


@dataclass(frozen=True)
class Listing:
    """What each side finds in the suite that runs, and what the other suite holds."""

    base: Survey
    head: Survey
    other: Survey | None

    @property
    def entries(self) -> list[Entry]:
        return list(_by_name([*self.head.entries, *self.base.entries]).values())


@dataclass
class Card:
    matches: list[Match] = field(default_factory=list)
    new: set[str] = field(default_factory=set)
    """The names that the base's own suite lacks."""


def list_cases(base: Side, head: Side, terms: Terms) -> Listing:
    def found(side: Side) -> Survey:
        return survey(side, terms.project.default_timeout, terms.project.name)

    other = terms.other_suite and replace(head if terms.uses_base_suite else base, root=terms.other_suite)
    on_head = found(head)
    on_base = aligned(found(base), on_head)
    return Listing(
        on_base, on_head, aligned(found(other), on_head if on_head.entries else on_base) if other else None
    )


def aligned(found: Survey, model: Survey) -> Survey:
    """Gives the model's names to cases that differ only in a repr, such as a path's or a set's."""

    def place(entry: Entry) -> object:
        contender = entry.contender
        return contender.benchmark, *(
            at or text for at, text in zip(contender.places, contender.params, strict=True)
        )

    own, models = _by_name(found.entries), _by_name(model.entries)
    spare = {place(entry): entry for name, entry in models.items() if name not in own}
    return replace(
        found,
        entries=[each if name in models else spare.get(place(each), each) for name, each in own.items()],
    )


def draw_card(listing: Listing, base: Side, head: Side, terms: Terms, scope: Scope) -> Card:
    require_cases(listing, terms, scope)
    surveys = ((base, listing.base), (head, listing.head))
    present = {side.name: _by_name(found.entries) for side, found in surveys}
    running, others = _by_name(listing.entries), _by_name(listing.other.entries if listing.other else [])
    card = Card()
    for entry in filter(scope.admits, running.values()):
        outcomes = {
            side.name: Outcome() if entry.name in present[side.name] else _absence(entry, found)
            for side, found in surveys
        }
        card.matches.append(match := Match(entry, (base, head), outcomes))
        if terms.other_suite and entry.name in others and not terms.uses_base_suite:
            own_side = replace(base, root=terms.other_suite)
            match.original = Match(others[entry.name], (own_side,), {"base": Outcome()})
        if listing.other and entry.name not in others and not terms.uses_base_suite:
            card.new.add(entry.name)
    for entry in (each for name, each in others.items() if name not in running and scope.admits(each)):
        card.matches.append(_elsewhere(entry, listing, base, head, terms))
    listed = {match.entry.suite for match in card.matches} | {entry.suite for entry in running.values()}
    for module in sorted((listing.base.faults.keys() | listing.head.faults.keys()) - listed):
        # No side can list its cases, so the module stands for them.
        entry = Entry(
            Contender(head, module or "__init__", (), 0), "", "", {}, {"suite": module or "__init__"}, {}
        )
        if not any(f"{suite}.".startswith(f"{module}." * bool(module)) for suite in listed):
            card.matches.append(
                Match(entry, (), {side.name: _absence(entry, found) for side, found in surveys})
            )
    return card


def _by_name(entries: Iterable[Entry]) -> dict[str, Entry]:
    return {entry.name: entry for entry in entries}


def _absence(entry: Entry, found: Survey) -> Outcome:
    if fault := found.fault(entry.suite):
        return Outcome("failed", f"its module does not load: {fault}")
    return Outcome("skipped", "the suite does not list it on this side")


def _elsewhere(entry: Entry, listing: Listing, base: Side, head: Side, terms: Terms) -> Match:
    """A case that only the other suite has."""
    if terms.uses_base_suite:
        return Match(entry, (), {"head": Outcome("skipped", "the base's suite does not have it")})
    if listing.head.fault(entry.suite):
        # The change did not remove it, but broke its module. The base runs it from its own suite.
        return Match(
            entry,
            (replace(base, root=entry.contender.side.root),),
            {"base": Outcome(), "head": _absence(entry, listing.head)},
        )
    return Match(entry, (), {"base": Outcome("skipped", "the working tree's suite does not have it")})


def require_cases(listing: Listing, terms: Terms, scope: Scope) -> None:
    entries = [*listing.entries, *(listing.other.entries if listing.other else [])]
    if not entries:
        for fault in (*listing.head.faults.values(), *listing.base.faults.values()):
            raise HarnessError(
                f"the benchmarks load on neither side ({fault}): mend them, or what they import"
            )
        raise HarnessError(f"{terms.project.benchmarks} holds no benchmark: add one, or check benchmark_dir")
    if scope.are_cases_own and not any("use" in entry.facts for entry in listing.entries):
        raise HarnessError(f"the suites of {terms.project.name} read no cases file: drop --cases")
    named = [entry for entry in entries if scope.names(entry)]
    if not named:
        raise no_match("bench", scope.bench, entries)
    require_variants(named, scope.variants if scope.are_variants_asked else ())
    if not any(map(replace(scope, shard=None, cases=()).admits, named)):
        raise HarnessError(
            "the variants and tier in [tool.kernelgate] leave no case: use --variant and --bench"
        )
