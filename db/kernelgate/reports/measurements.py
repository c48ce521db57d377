"""What several reports say of measurements: those with no value, and those to read with care."""

from collections.abc import Iterable, Iterator, Sequence

from kernelgate.reports.document import Name, Text, few_names
from kernelgate.store.records import Measurement


def steadiness_notes(measurements: Sequence[Measurement]) -> Iterator[Text]:
    if unsteady := [each.name for each in measurements if each.is_unsteady]:
        yield [
            "Warning: ",
            *few_names(unsteady),
            " did not become steady: the cost of a call, or the memory in use, kept changing. Ratios there "
            "compare the same calls of each process, and a longer loop may give others.",
        ]
    if counted := [each.name for each in measurements if each.is_counted]:
        yield [
            "Only the first calls of each process were timed in ",
            *few_names(counted),
            ", where the benchmark limits its calls. A cost that comes later in a loop is not seen there.",
        ]


def absences(measurements: Iterable[Measurement]) -> list[Text]:
    """A sentence for each variant and reason that it has no value, failures first."""
    groups: dict[tuple[str, str, str], dict[str, None]] = {}
    for each in measurements:
        if each.status != "ok":
            key = each.status, str(each.params.get("variant", each.benchmark)), each.reason or ""
            case = ", ".join(str(value) for name, value in each.params.items() if name != "variant")
            groups.setdefault(key, {})[case] = None
    # A tunable function's constraints may rule out dozens of its configurations alike.
    alike: dict[tuple[str, str, str, tuple[str, ...]], list[str]] = {}
    for (status, variant, reason), own in sorted(groups.items(), key=lambda item: item[0][0]):
        family = variant.partition("(")[0] if status == "skipped" else variant
        alike.setdefault((status, family, reason, tuple(own)), []).append(variant)
    return [
        [
            f"{status}: ",
            *few_names(variants),
            *([" on ", *few_names(cases)] if any(cases) else []),
            ": ",
            Name(reason),
        ]
        for (status, _, reason, cases), variants in alike.items()
    ]
