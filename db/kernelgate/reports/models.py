"""Sets out each model's count-weighted time, for the terminal, Markdown, JSON and the dashboard."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

from kernelgate.analysis import phrases
from kernelgate.analysis.models import DEFAULT, ModelTime, SuiteTime, VariantTime, model_times
from kernelgate.history.ledger import Ledger
from kernelgate.reports.document import Block, Name, Paragraph, Table, Text
from kernelgate.reports.json_forms import ratio_json
from kernelgate.store.records import Measurement
from kernelgate.store.selection import BenchmarkResults

HEADERS = ("suite", "variant", "calls", "their time", "speed-up", "of the whole model")
_MOST_ROWS = 200


def shown_models(everything: Iterable[Measurement], shown: Iterable[Measurement]) -> list[ModelTime]:
    """Weighs all of one run, and keeps the models, suites and variants that a report shows."""
    wanted = {
        (each.facts["use"]["model"], each.benchmark, each.params["variant"])
        for each in shown
        if "use" in each.facts
    }
    times: dict[str, list[Measurement]] = {}
    for each in everything if wanted else ():
        if "beside" not in each.facts:
            times.setdefault(each.benchmark, []).append(each)

    def suites_of(model: ModelTime) -> Iterator[SuiteTime]:
        for suite in model.suites:
            if kept := [
                each for each in suite.variants if (model.name, suite.benchmark, each.name) in wanted
            ]:
                yield replace(suite, variants=kept)

    return [replace(model, suites=kept) for model in model_times(times) if (kept := list(suites_of(model)))]


def stored_models(ledger: Ledger, shown: Sequence[BenchmarkResults]) -> list[ModelTime]:
    """Run by run, since a model's total never mixes them."""
    by_run: dict[str, list[Measurement]] = {}
    for results in shown:
        if "use" in results.measurements[0].facts:
            by_run.setdefault(results.run.uid, []).extend(results.measurements)
    return [
        replace(model, run=part.uid) if len(by_run) > 1 else model
        for run in ledger.runs
        for part in ledger.parts([run])
        if part.uid in by_run
        for model in shown_models(ledger.read(run), by_run[part.uid])
    ]


def summary(model: ModelTime) -> Text:
    subject = [Name(model.name), f" in run {model.run[:8]}" if model.run else ""]
    if not (total := model.seconds):
        return [*subject, f" has no time with {DEFAULT}, so it has no total."]
    calls = phrases.count(model.calls, "listed call")
    scope = f"its {calls}" if model.timed_calls == model.calls else f"only {model.timed_calls} of its {calls}"
    ordered = sorted(model.seconds_by_table.items(), key=lambda item: -item[1])
    shares = [
        part for table, own in ordered for part in (", ", f"{phrases.share(own / total)} in ", Name(table))
    ]
    return [
        *subject,
        f" takes {phrases.quantity(total)} with {DEFAULT}, for {scope}: ",
        *shares[1:],
        ".",
    ]


def row(suite: SuiteTime, variant: VariantTime) -> list[Text]:
    speedup: Text = "-"
    if variant.speedup and variant.name != suite.reference:
        speedup = [f"{phrases.ratio(variant.speedup)} over ", Name(suite.reference)]
    return [
        Name(suite.suite),
        Name(variant.name),
        str(suite.calls),
        phrases.quantity(variant.seconds) if variant.seconds else "no time on some case",
        speedup,
        phrases.fine_ratio(variant.model_speedup) if variant.model_speedup and speedup != "-" else "-",
    ]


def model_blocks(models: Sequence[ModelTime]) -> Iterator[Block]:
    for model in models:
        yield Paragraph(summary(model))
        rows = [row(suite, each) for suite in model.suites for each in suite.variants]
        yield Table("Time weighted by count", HEADERS, rows, _MOST_ROWS)


def model_json(model: ModelTime) -> dict[str, Any]:
    def variant_json(each: VariantTime) -> dict[str, Any]:
        ratios = {"speedup": ratio_json(each.speedup), "model_speedup": ratio_json(each.model_speedup)}
        return {"name": each.name, "value": each.seconds, **ratios}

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
    return {"model": model.name, "run": model.run, **counts, "value": model.seconds, "suites": suites}
