"""The report of each model's time, weighted by how often the model makes each call."""

import functools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

from kernelgate.analysis import ranking
from kernelgate.analysis.axes import VARIANT
from kernelgate.analysis.estimates import Finding
from kernelgate.analysis.models import DEFAULT, ModelTime, SuiteTime, VariantTime, model_times
from kernelgate.history.results import ProjectResults
from kernelgate.reports import numbers
from kernelgate.reports.document import (
    Block,
    Figure,
    Name,
    Paragraph,
    Table,
    Text,
    and_joined,
    columns,
    few_names,
    joined,
)
from kernelgate.reports.json_forms import ratio_json
from kernelgate.reports.rankings.report import RankingReport
from kernelgate.store.facts import ModelCoverage
from kernelgate.store.records import Measurement
from kernelgate.wording import count
from kernelgate.wording.flop_shares import NAMED_PARTS, NOT_TIME, flop_share

# A speed-up is the reference's time over the variant's, so its finding is of the reference.
_OF_THE_VARIANT = {Finding.SLOWER: "faster", Finding.FASTER: "slower", Finding.EQUAL: "tie"}


def shown_models(
    everything: Iterable[Measurement], shown: Iterable[Measurement], error_rate: float = ranking.ERROR_RATE
) -> list[ModelTime]:
    """Weighs all of one run, and keeps the models, suites and variants that a report shows."""
    wanted = {
        (use.model, each.benchmark, each.params["variant"]) for each in shown if (use := each.facts.use)
    }

    def suites_of(model: ModelTime) -> Iterator[SuiteTime]:
        for suite in model.suites:
            if kept := [
                each for each in suite.variants if (model.name, suite.benchmark, each.name) in wanted
            ]:
                yield replace(suite, variants=kept)

    weighed = model_times(everything, error_rate) if wanted else []
    return [replace(model, suites=kept) for model in weighed if (kept := list(suites_of(model)))]


def stored_models(results: ProjectResults, reports: Sequence[RankingReport]) -> list[ModelTime]:
    """Run by run, since a model's total never mixes runs."""
    by_run: dict[str, list[Measurement]] = {}
    for report in reports:
        is_of_variants = report.ranking.axes == VARIANT and report.candidates.is_paired
        if is_of_variants and report.results.measurements[0].facts.use:
            shown = (entry.measurement for entry in report.candidates.entries)
            by_run.setdefault(report.results.run.uid, []).extend(shown)
    return [
        replace(model, run=run.uid) if len(by_run) > 1 else model
        for run in results.runs
        if run.uid in by_run
        for model in shown_models(results.read(run), by_run[run.uid])
    ]


def model_summary(model: ModelTime) -> Text:
    subject = [Name(model.name), f" in run {model.run[:8]}" if model.run else ""]
    if not (total := model.seconds):
        return [*subject, f" has no time with {DEFAULT}, so it has no total."]
    calls = count(model.calls, "listed call")
    scope = f"its {calls}" if model.timed_calls == model.calls else f"only {model.timed_calls} of its {calls}"
    ordered = sorted(model.seconds_by_table.items(), key=lambda item: -item[1])
    shares = joined([f"{numbers.share(own / total)} in ", Name(table)] for table, own in ordered)
    return [*subject, f" takes {numbers.quantity(total)} with {DEFAULT}, for {scope}: ", *shares, "."]


def coverage_summary(model: ModelTime) -> list[str]:
    """How much of the model the timed calls are."""
    if (coverage := model.coverage) is None:
        cause = "its cases have been edited" if model.stated_coverage else "its cases file does not state it"
        return [
            f"These calls may be a small part of the model. Their share of its FLOPs is unknown: {cause}."
        ]
    flops = model.timed_flops or coverage.covered_flops
    subject = "The timed calls hold" if model.timed_flops else "Its cases were written to hold"
    whole = "the FLOPs that could be counted" if coverage.uncounted_nodes else "the model's FLOPs"
    text = [f"{subject} {flop_share(flops, coverage.flops)} of {whole}. {NOT_TIME}"]
    parts: list[tuple[str, int]] = [(Name(name), own) for name, own in coverage.left_out_flops]
    if untimed := coverage.covered_flops - flops:
        parts.append((f"cases without a time for {DEFAULT}", untimed))
    if largest := sorted(parts, key=lambda part: -part[1])[:NAMED_PARTS]:
        shares = [[name, f" ({flop_share(own, coverage.flops)})"] for name, own in largest]
        text += [" The largest parts left out: ", *and_joined(shares), "."]
    if uncounted := dict(coverage.uncounted_nodes):
        nodes = count(sum(uncounted.values()), "node")
        text += [f" The true share may be far lower, as {nodes} could not be counted: "]
        text += [*few_names(list(uncounted)), "."]
    return text


def model_blocks(models: Sequence[ModelTime]) -> Iterator[Block]:
    for at, model in enumerate(models):
        coverage = model.coverage
        headers = columns(
            "suite",
            "variant",
            "calls",
            flop_share="of the counted FLOPs" if coverage and coverage.uncounted_nodes else "of the FLOPs",
            seconds="their time",
            speedup="speed-up",
            finding="finding",
            model_speedup="of all listed calls",
        )
        yield Paragraph(model_summary(model))
        yield Paragraph(coverage_summary(model))
        items = [(suite, each) for suite in model.suites for each in suite.variants]
        row = functools.partial(_row, coverage)
        yield Table(f"models-{at + 1}" if at else "models", "Time weighted by count", headers, items, row)


def _row(coverage: ModelCoverage | None, item: tuple[SuiteTime, VariantTime]) -> list[Text]:
    suite, variant = item
    time = numbers.amount(variant.seconds) if variant.seconds else "no time on some case"
    share = "-"
    if coverage and suite.flops:
        share = Figure(flop_share(suite.flops, coverage.flops), {"": suite.flops / coverage.flops})
    start = [Name(suite.suite), Name(variant.name), numbers.integer(suite.calls), share, time]
    if not variant.speedup or variant.name == suite.reference:
        return [*start, "-", "-", "-"]
    speedup = [numbers.ratio(variant.speedup), " over ", Name(suite.reference)]
    return [*start, speedup, _finding(variant) or "-", numbers.fine_ratio(variant.model_speedup)]


def _finding(variant: VariantTime) -> str | None:
    if variant.speedup is None:
        return None
    return _OF_THE_VARIANT.get(variant.speedup.finding(equal_within=ranking.TIE), "unresolved")


def model_json(model: ModelTime) -> dict[str, Any]:
    def variant_json(each: VariantTime) -> dict[str, Any]:
        ratios = {"speedup": ratio_json(each.speedup), "model_speedup": ratio_json(each.model_speedup)}
        return {"name": each.name, "value": each.seconds, "finding": _finding(each), **ratios}

    suites = [
        {
            "benchmark": suite.benchmark,
            "reference": suite.reference,
            "calls": suite.calls,
            "variants": list(map(variant_json, suite.variants)),
        }
        for suite in model.suites
    ]
    counts = {"calls": model.calls, "timed_calls": model.timed_calls}
    return {
        "model": model.name,
        "run": model.run,
        **counts,
        "value": model.seconds,
        "coverage": _coverage_json(model),
        "suites": suites,
    }


def _coverage_json(model: ModelTime) -> dict[str, Any] | None:
    if (coverage := model.coverage) is None:
        return None
    return {
        "flops": coverage.flops,
        "covered_flops": coverage.covered_flops,
        "timed_flops": model.timed_flops,
        "share": model.timed_flops / coverage.flops,
        "share_is_upper_bound": bool(coverage.uncounted_nodes),
        "left_out_flops": dict(coverage.left_out_flops),
        "uncounted_nodes": dict(coverage.uncounted_nodes),
    }
