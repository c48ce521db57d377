"""Which variant wins each case, and by how much?"""

import pandas as pd
import streamlit as st

from kernelgate.analysis import phrases
from kernelgate.analysis.ranking import Ranking, axis_values, rank
from kernelgate.analysis.ratios import CONFIDENCE
from kernelgate.dashboard import charts, data
from kernelgate.dashboard.controls import answer, choice
from kernelgate.store import selection
from kernelgate.store.errors import StoreError
from kernelgate.store.records import Run
from kernelgate.store.selection import BenchmarkResults

_LATEST = "latest"


def show() -> None:
    st.title("Variants")
    try:
        found = data.latest_results(_chosen_runs(data.variant_runs()))
    except StoreError as error:
        st.info("There is nothing to show yet.")
        st.text(str(error))
        return
    benchmarks = {each.benchmark: each for each in found if "variant" in each.measurements[0].params}
    if not benchmarks:
        st.info("No benchmark with variants has ended here. Choose another run, or make one.")
        return
    with st.sidebar:
        results = benchmarks[choice("Benchmark", "benchmark", list(benchmarks))]
        variants = axis_values(results.measurements, "variant")
        baseline = choice("Baseline", "baseline", variants, rank(results.measurements).baseline)
    _show_ranking(results, rank(results.measurements, baseline=baseline))


def _chosen_runs(runs: list[Run]) -> list[Run]:
    """The runs of one setting, or one of them."""
    settings: dict[str, list[Run]] = {}
    for run in runs:
        settings.setdefault(selection.setting_id(run), []).append(run)
    has_projects = len({run.project for run in runs}) > 1

    def name_setting(key: str) -> str:
        run = settings[key][0]
        return f"{run.project}: " * has_projects + selection.describe_setting(run)

    with st.sidebar:
        runs = settings[choice("Device", "device", list(settings), shown=name_setting)]
        names = {_LATEST: "Latest of each benchmark"} | {run.uid: selection.describe_run(run) for run in runs}
        uid = choice("Run", "run", list(names), shown=names.__getitem__)
    return [run for run in runs if uid in (_LATEST, run.uid)]


def _show_ranking(results: BenchmarkResults, ranking: Ranking) -> None:
    run = results.run
    answer(phrases.headline(ranking))
    st.text(selection.describe_origin(run))
    if results.fuller_run:
        st.text(f"An earlier run measured more of it: choose run {results.fuller_run.uid[:8]}.")
    st.plotly_chart(charts.speedup_chart(ranking, results.unit), config={"displaylogo": False})
    st.caption(
        f"Further right is faster. Whiskers are {CONFIDENCE:.0%} intervals. "
        "★ wins the case, ◆ ties for it, ○ is surely slower."
    )
    st.subheader("Ranking")
    standings = [phrases.standing_row(standing, ranking) for standing in ranking.standings]
    st.dataframe(pd.DataFrame(standings, columns=phrases.standing_headers(ranking)), hide_index=True)
    st.caption("Regret is a variant's time over the best variant's on the same case.")
    st.subheader("Cases")
    st.dataframe(_case_frame(results, ranking), hide_index=True)


def _case_frame(results: BenchmarkResults, ranking: Ranking) -> pd.DataFrame:
    rows = [
        {
            "case": case.case,
            "variant": variant,
            "outcome": case.outcome(variant),
            "time": "-" if result.value is None else phrases.quantity(result.value, results.unit),
            "speed-up": phrases.ratio(case.speedups.get(variant)),
            "on the device": phrases.rate(results.device_time(result.params), results.run.cache_bytes),
            "reason": result.reason or "",
        }
        for case in ranking.cases
        for variant, result in case.results.items()
    ]
    frame = pd.DataFrame(rows)
    return frame if frame["reason"].any() else frame.drop(columns="reason")
