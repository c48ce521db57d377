"""What does a pass do to a graph?"""

import streamlit as st

from kernelgate.dashboard import listings, text
from kernelgate.dashboard.controls import View
from kernelgate.dashboard.examples import EXAMPLES
from kernelgate.dashboard.schedules import Problem
from kernelgate.graph import Graph, GraphError, SplitDimensionM

_LONGEST_NAME_PIXELS = 360


def show(view: View, problem: Problem, heuristics: tuple[str, ...]) -> None:
    text.heading("A graph before and after a pass")
    with st.container(horizontal=True):
        labels = {key: each.label for key, each in EXAMPLES.items()}
        example = EXAMPLES[view.choice("Pass", "pass", labels, inline=True, width=_LONGEST_NAME_PIXELS)]
        rewrite, cause = example.fixed_pass, "nothing in it matches"
        if rewrite is None:
            variant = view.choice("Heuristic", "heuristic", heuristics, "auto", inline=True)
            rewrite = SplitDimensionM(variant, concurrency=problem.workers, min_kernel_m=problem.min_kernel_m)
            cause = f"the heuristic {variant} gives no split here"
    name = type(rewrite).__name__
    try:
        before = example.build(problem)
        after = rewrite(before)
    except GraphError as error:
        text.notice(f"No graph can be made of this shape. {text.sentence(error)}")
        return
    subject = f"The graph is {example.subject}."
    if after is before:
        text.say(subject)
        text.notice(f"{name} does not apply, as {cause}. The graph stays as it is.")
        listings.alone(before)
        return
    text.say(f"{subject} {name} turns {_operations(before)} operations into {_operations(after)}.")
    if example.fixed_pass is None and any(node.op == "attention" for node in after.nodes):
        text.say("No reshape can express unequal tasks, so the block is fused and its node carries the rule.")
    listings.compared(before, after)
    text.aside("Removed lines are marked -, and added ones +. A line that is only renumbered is not marked.")


def _operations(graph: Graph) -> int:
    return sum(bool(node.inputs) for node in graph.nodes)
