"""An explanation in words and tables: why a case is slower."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict
from typing import Any

from kernelgate.reports import numbers
from kernelgate.reports.document import (
    Block,
    FlameGraph,
    Name,
    NumberedList,
    PageOnly,
    Paragraph,
    Subheading,
    Table,
    Text,
    columns,
    few_names,
    joined,
    parts_of,
)
from kernelgate.store.explanations import Amounts, Cause, Explanation, Fact, FunctionFinding, KernelFinding

_ROWS, _NAMED_FACTS = 8, 4
_MOSTLY = 0.75
_COUNTERS = {
    "page_faults": ("Page faults a call", ""),
    "context_switches": ("Context switches a call", ""),
    "collections": ("Garbage collections a call", ""),
    "other_threads_seconds": ("Other threads' CPU time a call", "seconds"),
    "children_seconds": ("Child processes' CPU time a call", "seconds"),
    "peak_bytes": ("The process's peak memory", "bytes"),
}
_PROFILED = "Functions are timed under cProfile, which slows them. Own time includes built-in functions."


def explanation_blocks(explanations: Sequence[Explanation]) -> Iterator[Block]:
    """One whose first cause has been shown already gets no tables."""
    for number, each in enumerate(explanations, 1):
        yield Subheading(["Why ", Name(each.case), " is worse"])
        yield from map(Paragraph, _overview(each))
        if each.causes:
            yield NumberedList([_sentence(each, cause) for cause in each.causes])
        yield from map(Paragraph, _rest(each))
        if not any(
            each.causes and each.causes[:1] == other.causes[:1] for other in explanations[: number - 1]
        ):
            yield from _tables(each, f"why-{number}")
        if each.flame:
            yield PageOnly([FlameGraph(each.flame)])
    if any(each.functions for each in explanations):
        yield Paragraph(_PROFILED)


def explanation_json(explanation: Explanation) -> dict[str, Any]:
    causes = [
        {**asdict(each), "text": "".join(parts_of(_sentence(explanation, each)))}
        for each in explanation.causes
    ]
    return {**asdict(explanation), "causes": causes}


def _overview(found: Explanation) -> Iterator[Text]:
    call, device = found.call_seconds, found.device_seconds
    if call and device:
        share = device.growth / call.growth if call.growth > 0 else float(device.growth > 0)
        where = (
            "the device"
            if share >= _MOSTLY
            else "the host"
            if share <= 1 - _MOSTLY
            else "both host and device"
        )
        yield f"The time went to {where}: a call goes {_from_to(call)}, and its kernels {_from_to(device)}."
    elif call:
        yield f"A call goes {_from_to(call)}."
    if not found.causes and not found.failure:
        yield "The evidence points nowhere: no function, kernel or counter grew by enough to account for it."


def _rest(found: Explanation) -> Iterator[Text]:
    named = {each.name for each in found.causes}
    if files := [each for each in found.files if each not in named]:
        yield ["Changed files that the case reads: ", *few_names(files), "."]
    if versions := [
        f"{each.name} {each.base} to {each.head}" for each in found.dependencies if each.name not in named
    ]:
        yield ["Other dependencies that differ: ", *few_names(versions), "."]
    if found.failure:
        yield ["The explanation is incomplete: ", Name(found.failure), "."]


def _sentence(found: Explanation, cause: Cause) -> Text:
    match cause.kind:
        case "function":
            return _function(next(each for each in found.functions if each.label == cause.name))
        case "kernel":
            return _kernel(next(each for each in found.kernels if each.name == cause.name), found.files)
        case "plan":
            launches = Amounts(
                *(sum(getattr(each.launches, side) for each in found.kernels) for side in ("base", "head"))
            )
            more = f" Launches a call go {_from_to(launches, '')}." if launches.growth else ""
            variants = [each for each in found.plan if each.name.endswith(": variant")]
            return ["The plan differs: ", *_facts(variants or found.plan), ".", more]
        case "dependency":
            versions = (each for each in found.dependencies if each.name == cause.name)
            return ["The case loads a dependency whose version differs: ", *_facts(list(versions)), "."]
        case "import":
            return ["The case imports ", Name(cause.name), ", and the change edits what that import runs."]
        case "file":
            return ["The case reads ", Name(cause.name), ", which differs between the sides."]
    title, unit = _COUNTERS[cause.name]
    return f"{title} went {_from_to(found.counters[cause.name], unit)}."


def _function(function: FunctionFinding) -> Text:
    mostly = [", mostly in ", Name(function.mostly_in)] if function.mostly_in else []
    relation = _relation(function)
    return [
        Name(function.label),
        f" takes {numbers.quantity(function.added_seconds)} longer under the profiler",
        *mostly,
        *([". It ", *relation, "."] if relation else [". No edit of its own code was found."]),
    ]


def _relation(function: FunctionFinding) -> list[str]:
    """To the change."""
    constants = (
        ["reads the edited ", *few_names(function.edited_constants)] if function.edited_constants else []
    )
    if function.is_edited:
        return ["is edited", *([", and ", *constants] if constants else [])]
    if function.dependency:
        return ["is in ", Name(function.dependency), ", whose version differs"]
    return constants or (
        ["is called from the edited ", Name(function.edited_caller)] if function.edited_caller else []
    )


def _kernel(kernel: KernelFinding, files: Sequence[str]) -> Text:
    if not kernel.launches.base:
        seconds = numbers.quantity(kernel.seconds.head)
        return ["Only the head launches the kernel ", Name(kernel.name), f", which takes {seconds} a call."]
    said = ["The device time of the kernel ", Name(kernel.name), f" goes {_from_to(kernel.seconds)}."]
    if not kernel.has_grown and not kernel.launches.growth:
        said = ["The kernel ", Name(kernel.name), " takes most of the device's time."]
    if kernel.launches.growth:
        said.append(f" Its launches a call go {_from_to(kernel.launches, '')}.")
    differing = [each for each in kernel.facts if each.base != each.head and each.base + each.head]
    if any(each.name == "source" for each in differing):
        sources = [each for each in files if each.endswith(".cl")]
        said += [
            " Its source differs",
            *([": the case reads the edited ", *few_names(sources)] if sources else []),
            ".",
        ]
    if others := [each for each in differing if each.name != "source"]:
        said += [" It differs in ", *_facts(others), "."]
    return said


def _facts(facts: Sequence[Fact]) -> list[str]:
    named = [
        [Name(each.name), " from ", Name(each.base or "none"), " to ", Name(each.head or "none")]
        for each in facts[:_NAMED_FACTS]
    ]
    return [*joined(named), f", and {len(facts) - _NAMED_FACTS} more" if facts[_NAMED_FACTS:] else ""]


def _tables(found: Explanation, key: str) -> Iterator[Table[Any]]:
    def function_row(each: FunctionFinding) -> list[Text]:
        return [
            Name(each.label),
            *_pair(each.own_seconds, "seconds"),
            *_pair(each.calls, ""),
            _relation(each),
        ]

    def kernel_row(each: KernelFinding) -> list[Text]:
        facts = (
            [
                Name(fact.name),
                " ",
                Name(fact.base or "none"),
                *([" to ", Name(fact.head or "none")] if fact.head != fact.base else []),
            ]
            for fact in each.facts
            if fact.name != "source"
        )
        source = [["source differs"]] if any(fact.name == "source" for fact in each.facts) else []
        return [
            Name(each.name),
            *_pair(each.seconds, "seconds"),
            *_pair(each.launches, ""),
            joined([*source, *facts]),
        ]

    headers = columns("kernel", base="base time", head="head time") | columns(
        "base_launches", "head_launches", "facts"
    )
    yield Table(f"{key}-kernels", "Kernels, in one call", headers, found.kernels, kernel_row, _ROWS)
    yield Table(
        f"{key}-plan",
        "Differences in the plan",
        columns("field", "base", "head"),
        found.plan if found.plan[1:] else [],
        lambda each: [Name(each.name), *(Name(value) if value else "-" for value in (each.base, each.head))],
        _ROWS,
    )
    headers = columns("function", base="base own time", head="head own time") | columns(
        "base_calls", "head_calls", "note"
    )
    yield Table(
        f"{key}-functions", "Functions that grew, in one call", headers, found.functions, function_row, _ROWS
    )


def _pair(amounts: Amounts, unit: str) -> list[Text]:
    return [_amount(value, unit) for value in (amounts.base, amounts.head)]


def _amount(value: float, unit: str) -> Text:
    if not unit and abs(value - round(value)) < 1e-6:
        return numbers.integer(round(value))
    return numbers.amount(value, unit)


def _from_to(amounts: Amounts, unit: str = "seconds") -> str:
    base, head = ("".join(parts_of(each)) for each in _pair(amounts, unit))
    return f"from {base} to {head}"
