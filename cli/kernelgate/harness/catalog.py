"""Finds a folder's benchmarks, and makes a contest of each chosen case."""

import itertools
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from kernelgate.analysis.naming import case_name, matches, suite_of
from kernelgate.analysis.rules import Patterns
from kernelgate.harness.engine import Contender, Outcome
from kernelgate.harness.errors import HarnessError
from kernelgate.harness.worker import Side, ask_once
from kernelgate.store.params import decode_params
from kernelgate.store.records import Measurement

ASV_TIMEOUT = 60.0
DISCOVERY_TIMEOUT = 120.0
_NAME_OR_INTEGER = re.compile(r"-?\d+|'[^/]*'|None|True|False")
_SUITES_NAMED = 20
_USERS_FAULT = "InputError: "
_PRESENTATION_FACTS = ("name", "source", "cpu", "gpu")


@dataclass(frozen=True)
class Entry:
    """One benchmark with one value for each parameter."""

    contender: Contender
    version: str
    unit: str
    params: Mapping[str, Any]
    facts: Mapping[str, Any]
    tiers: Mapping[str, str]
    """The case's tier on each kind of device."""
    cache_key: str | None = None
    """Equal for benchmarks that share a `setup_cache`."""
    cache_timeout: float = ASV_TIMEOUT
    shares_process: bool = False
    """Whether its suite promises that its cases leave nothing behind for each other."""

    @property
    def name(self) -> str:
        return case_name(self.contender.benchmark, self.params, self.facts)

    @property
    def suite(self) -> str:
        return suite_of(self.contender.benchmark, self.facts)

    @property
    def variant(self) -> str | None:
        return self.params.get("variant")

    @property
    def case(self) -> tuple[str, ...]:
        others = (str(value) for name, value in self.params.items() if name != "variant")
        return (self.contender.subject, *others)

    def suits(self, device_kind: str | None) -> bool:
        return self.tiers.get(device_kind or "") != "never"

    def measurement(self, outcome: Outcome) -> Measurement:
        return Measurement(
            benchmark=self.contender.benchmark,
            version=self.version,
            unit=self.unit,
            params=self.params,
            facts=self.facts,
            status=outcome.status,
            reason=outcome.reason,
            rounds=outcome.rounds,
        )


@dataclass(frozen=True)
class Survey:
    entries: list[Entry]
    faults: Mapping[str, str]
    """Why each module that does not load does not. The name "" stands for them all."""
    location: str | None = None
    """Where the project is imported from once the suite has loaded."""
    index: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    """Each benchmark as asv's benchmarks.json holds it."""

    def fault(self, suite: str) -> str | None:
        modules = (name for name in self.faults if not name or f"{suite}.".startswith(f"{name}."))
        return next((self.faults[name] for name in modules), None)


def survey(side: Side, default_timeout: float = ASV_TIMEOUT, project: str | None = None) -> Survey:
    reply = ask_once(side, "discover", max(DISCOVERY_TIMEOUT, default_timeout), project=project)
    if reply["status"] != "ok":
        return Survey([], {"": reply["reason"]})
    entries = [entry for each in reply["benchmarks"] for entry in _entries(side, each, default_timeout)]
    index = {each["name"]: each["public"] | {"params": each["params"]} for each in reply["benchmarks"]}
    return Survey(entries, reply["faults"], reply["location"], index)


def discover(side: Side, timeout: float | None = None) -> list[Entry]:
    """`timeout` replaces each benchmark's own."""
    found = survey(side)
    for reason in found.faults.values():
        if reason.startswith(_USERS_FAULT):
            raise HarnessError(reason.removeprefix(_USERS_FAULT))
        raise HarnessError(f"the suites in {side.root} do not load ({reason}): mend them and run again")
    if timeout is None:
        return found.entries
    return [replace(entry, contender=replace(entry.contender, timeout=timeout)) for entry in found.entries]


def choose(
    entries: Sequence[Entry], bench: Patterns, variants: Collection[str], quick_on: str | None
) -> list[Entry]:
    """`quick_on` is the kind of device whose quick cases are wanted, or None for all cases."""
    chosen = [
        entry
        for entry in entries
        if not bench
        or any(matches(each, entry.contender.benchmark, entry.params, entry.facts) for each in bench)
    ]
    if bench and not chosen:
        raise no_match("--bench", bench, entries)
    require_variants(chosen, variants)
    chosen = [entry for entry in chosen if not variants or entry.variant in variants]
    if quick_on:
        chosen = [entry for entry in chosen if entry.tiers.get(quick_on, "quick") == "quick"]
        if not chosen:
            raise HarnessError("none of the chosen cases is a quick one: drop --quick, or widen --bench")
    return chosen


def no_match(option: str, bench: Patterns, entries: Sequence[Entry]) -> HarnessError:
    patterns = " or ".join(repr(each.pattern) for each in bench)
    suites = ", ".join(list(dict.fromkeys(entry.suite for entry in entries))[:_SUITES_NAMED])
    return HarnessError(f"{option} {patterns} matches nothing: name a case, or one of {suites}")


def require_variants(entries: Sequence[Entry], variants: Collection[str]) -> None:
    known = dict.fromkeys(str(entry.variant) for entry in entries if entry.variant is not None)
    for variant in variants:
        if variant not in known:
            remedy = f"use {', '.join(known)}" if known else "they have no such parameter, so drop it"
            raise HarnessError(f"--variant {variant!r} is not among the chosen cases' variants: {remedy}")


def group_by_case(entries: Sequence[Entry]) -> list[list[Entry]]:
    groups: dict[tuple[str, ...], list[Entry]] = {}
    for entry in entries:
        groups.setdefault(entry.case, []).append(entry)
    return list(groups.values())


def _entries(side: Side, benchmark: Mapping[str, Any], default_timeout: float) -> Iterator[Entry]:
    timeout = benchmark["timeout"] or default_timeout
    module = benchmark["module"]
    name, extras = benchmark["name"], benchmark["extras"]
    beside = benchmark["beside"] and f"{name.rpartition('.')[0]}.{benchmark['beside']}"
    for texts in itertools.product(*benchmark["params"]):
        params, reprs = decode_params(benchmark["param_names"], texts)
        places = tuple(
            None if _NAME_OR_INTEGER.fullmatch(text) else (values.index(text), len(values))
            for text, values in zip(texts, benchmark["params"], strict=True)
        )
        case = extras.get("cases", {}).get(params.get("case"), {})
        plugin = extras.get("plugins", {}).get(params.get("variant"), {})
        # A user's case or variant may change under its name, and its old times are then of something else.
        edition = ".".join(filter(None, (case.get("edition"), plugin.get("digest"))))
        facts = {
            **{key: value for key, value in case.items() if key not in _PRESENTATION_FACTS},
            "edition": edition or None,
            "plugin": plugin.get("origin"),
            "baseline": extras.get("baseline"),
            "beside": beside,
            "peer": params.get("variant") in extras.get("peers", ()) or None,
            # These two are kept only where the name and the parameters do not tell.
            "suite": module if module and module != suite_of(name, {}) else None,
            "reprs": reprs,
        }
        yield Entry(
            contender=Contender(side, name, texts, timeout, beside, benchmark["repeats"], places=places),
            version=f"{benchmark['version']}+{edition}" if edition else benchmark["version"],
            unit=benchmark["unit"],
            params=params,
            facts={key: value for key, value in facts.items() if value is not None},
            tiers={kind: case[kind] for kind in ("cpu", "gpu") if kind in case},
            cache_key=benchmark["setup_cache_key"],
            cache_timeout=benchmark["setup_cache_timeout"] or timeout,
            shares_process=bool(extras.get("shares_process")),
        )
