"""Chooses the cases to measure, by --bench, --variant, tiers, shards and settings."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

from kernelgate.analysis.ceilings import CEILINGS_SUITE
from kernelgate.analysis.rules import Patterns, Scope
from kernelgate.analysis.targets import Target
from kernelgate.analysis.variant_patterns import (
    UnknownVariantError,
    expand,
    is_pattern,
    require_matches,
    variants_of,
)
from kernelgate.harness.errors import NoCasesError
from kernelgate.harness.host import Setup
from kernelgate.harness.settings import TIERS, Settings
from kernelgate.harness.sources.base import Case
from kernelgate.store.shards import Shard

_SUITES_NAMED = 20


@dataclass(frozen=True, kw_only=True)
class Selection:
    """The conditions that a case must meet to be measured. An empty one admits every case."""

    bench: Patterns = ()
    variants: Sequence[str] = ()
    tier: str | None = None
    device_kind: str | None = None
    shard: Shard | None = None
    names: Collection[str] = ()
    are_cases_own: bool = False
    """Whether only the cases of the user's files are wanted."""
    with_readings: bool = False
    """Whether a pattern that names a time also chooses the readings beside it, as it does its device time."""
    from_settings: Collection[str] = ()
    """Which of "bench" and "variants" came from the settings, and not from the command line."""

    @classmethod
    def of(cls, setup: Setup, device_kind: str | None) -> "Selection":
        """What the command line chooses."""
        return cls(
            bench=setup.bench,
            variants=setup.variants,
            device_kind=device_kind,
            shard=setup.shard,
            are_cases_own=bool(setup.cases),
        )

    def or_gated(self, settings: Settings) -> "Selection":
        """Where it chooses nothing, what the gate judges."""
        return replace(
            self,
            bench=self.bench or settings.bench,
            variants=self.variants or settings.variants,
            tier=None if self.bench else settings.tier,
            from_settings=[name for name in ("bench", "variants") if not getattr(self, name)],
        )

    def among(self, cases: Sequence[Case]) -> "Selection":
        """With each pattern in `variants` replaced by the variants that it stands for in this suite."""
        return replace(self, variants=expand(self.variants, variants_of(cases)))

    def admits(self, case: Case) -> bool:
        """It takes `variants` as exact names: see `among`."""
        tier = case.tiers.get(self.device_kind or "", TIERS[0])
        return (
            self._is_named(case, self.variants)
            and tier != "never"
            and (not self.names or case.name in self.names)
            and (not self.are_cases_own or case.facts.use is not None)
            and (not self.shard or self.shard.holds(case.problem))
            and TIERS.index(tier) <= TIERS.index(self.tier or TIERS[-1])
        )

    def choose(self, cases: Sequence[Case]) -> list[Case]:
        """Refuses a choice that leaves nothing, though one shard of it may be empty."""
        if self.are_cases_own and not any(case.facts.use for case in cases):
            raise NoCasesError("the project's suites read no cases file: drop --cases")
        suiting = list(filter(Selection(device_kind=self.device_kind).admits, cases))
        if all(case.suite == CEILINGS_SUITE for case in suiting):
            raise NoCasesError(
                f'every case has {self.device_kind} = "never": change that, or choose another --device'
            )
        if not (named := [case for case in suiting if self._is_named(case, ())]):
            option = "bench" if "bench" in self.from_settings else "--bench"
            patterns = " or ".join(repr(each.pattern) for each in self.bench)
            suites = ", ".join(list(dict.fromkeys(case.suite for case in suiting))[:_SUITES_NAMED])
            raise NoCasesError(f"{option} {patterns} matches nothing: name a case, or one of {suites}")
        self._require_variants(cases, named)
        exact = self.among(cases)
        if not any(map(replace(exact, shard=None, names=()).admits, named)):
            raise NoCasesError(
                "the variants and tier in [tool.kernelgate] leave no case: use --variant and --bench"
                if self.from_settings
                else "none of the chosen cases is a quick one: drop --quick, or widen --bench"
            )
        return list(filter(exact.admits, named))

    def with_peers(self, cases: Sequence[Case], targets: Sequence[Target]) -> list[Case]:
        """Our variants, every peer of their cases, and the ceilings.

        By default ours are `auto`, a user's and those that a target names, where there is a peer.
        """
        ours = self.choose([case for case in cases if not case.facts.is_peer])
        if not self.variants:
            named = {(target.suite, target.variant) for target in targets}
            ours = [
                case
                for case in ours
                if case.variant == "auto" or case.facts.plugin or (case.suite, case.variant) in named
            ] or ours
        peers = list(filter(Selection(device_kind=self.device_kind).admits, cases))
        peers = [case for case in peers if case.facts.is_peer]
        peered = {case.problem for case in peers}
        ours = [case for case in ours if case.problem in peered] or ours
        problems = {case.problem for case in ours}
        ceilings = [case for case in peers if case.suite == CEILINGS_SUITE]
        return ceilings + ours + [case for case in peers if case.problem in problems]

    def _is_named(self, case: Case, variants: Sequence[str]) -> bool:
        return Scope(bench=self.bench, variants=tuple(variants)).holds(case, with_readings=self.with_readings)

    def _require_variants(self, cases: Sequence[Case], named: Sequence[Case]) -> None:
        known = variants_of(cases)
        try:
            if "variants" not in self.from_settings:
                require_matches(self.variants, known, variants_of(named))
            elif known:
                # A setting covers the whole suite, and may name a variant that a change has removed.
                patterns = filter(is_pattern, self.variants)
                require_matches(patterns, known, known, "[tool.kernelgate] variants")
        except UnknownVariantError as error:
            raise NoCasesError(str(error)) from error
