import pytest

from kernelgate.store.trials import Stage
from tests.support.pages import Page, start
from tests.support.results import contest, store
from tests.support.searches import TIMES, WINNER, store_search, trials


def test_the_winner_of_each_shape_and_the_held_out_figures(file):
    store_search(file)
    start(file)
    page = Page("Tuning")
    assert page.answer.startswith(f"{WINNER} is surely faster than the built-in choice: 2.000x")
    assert "the gain is 1.500x [1.500, 1.500] and the regret 2.000x" in page.text
    assert "4 of 5" in page.text
    (chart,) = page.charts
    assert [x for trace in chart["data"] for x in trace["x"] if x] == [pytest.approx(2)]


def test_the_answer_counts_a_case_that_had_no_final(file):
    store_search(file, others=trials("large", Stage.HEAT, 4, TIMES))
    start(file)
    assert Page("Tuning").answer.endswith("This search confirmed no choice on 1 more case.")


def test_time_against_each_parameter_is_scaled_to_the_final(file):
    store_search(file, load=3)
    start(file)
    rows, up = Page("Tuning", view="parameters").charts
    assert (rows["layout"]["xaxis"]["ticktext"], up["layout"]["xaxis"]["ticktext"]) == (
        ["8", "16"],
        ["a", "b"],
    )
    fastest, _, chosen = rows["data"]
    assert fastest["y"] == pytest.approx([3e-3, 2e-3], rel=0.01)
    assert (chosen["x"], up["data"][0]["y"]) == ([1], pytest.approx([2e-3, 8e-3], rel=0.01))


def test_a_search_stays_out_of_the_rankings(file):
    store(file, contest(x={"slow": 2, "a": 1}))
    start(file)
    before = Page("Variants").text
    assert Page("Tuning").answer == "kernelgate has no search."
    store_search(file)
    start(file)
    assert Page("Variants").text == before
