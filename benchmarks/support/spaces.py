"""Tells `kernelgate tune` what there is to search on a case, and how a tuning file sees that case."""

import itertools
from typing import Any

from kernelgate import planning
from kernelgate.planning.parameters import Configuration, space_of
from kernelgate.planning.variants import UNTUNED

from . import backends, listing
from .case_files import InputError
from .contests import Contest

MOST_CONFIGURATIONS = 50_000

_ASKING = "which_problem"


class _AskedError(Exception):
    """Carries a problem and a device out of a public call, which then plans and caches nothing."""


def key_of(contest: Contest) -> dict[str, str | int]:
    return dict(contest.operation.keying.key(_problem_of(contest)[0]))


def search_space(contest: Contest) -> dict[str, Any]:
    """Of the configurations that give one plan, only the first is a candidate."""
    listing.load_plugins()
    operation, (problem, device) = contest.operation, _problem_of(contest)
    names = [name for name in operation.variants if contest.suite.is_users(name)]
    spaces = {name: space_of(operation.planner(name)) for name in (*names, *operation.families)}
    if "auto" in spaces and not spaces["auto"].choices:
        del spaces["auto"]
    usual = operation.plan(UNTUNED, problem, device)
    by_plan: dict[object, str] = {}
    faults, starts, twins = {}, [], {}
    for name, space in spaces.items():
        with contest.explaining(name):
            admitted = list(itertools.islice(space.admitted(problem, device), MOST_CONFIGURATIONS + 1))
            first = [each for each in space.starts(problem, device) if each in admitted] if admitted else []
        if len(admitted) > MOST_CONFIGURATIONS:
            raise InputError(f"{name} has over {MOST_CONFIGURATIONS:,} configurations: narrow it with where=")
        for at, values in enumerate((*first, *admitted)):
            text = str(Configuration.of(name, {key: values[key] for key in space.choices}))
            try:
                by_plan.setdefault(plan := operation.plan(text, problem, device), text)
            except planning.UnsupportedError:
                continue
            except Exception as error:
                faults[text] = f"PluginError: {contest.mistake(error, text)}"
                continue
            if by_plan[plan] != text:
                twins[text] = by_plan[plan]
            elif at < len(first):
                starts.append(text)
    return {
        "key": dict(operation.keying.key(problem)),
        "sizes": contest.case.free_sizes,
        "choices": {
            name: {key: list(map(str, own)) for key, own in each.choices.items()}
            for name, each in spaces.items()
        },
        "defaults": {
            name: {key: str(each.defaults[key]) for key in each.choices} for name, each in spaces.items()
        },
        "twins": twins,
        "untuned": by_plan.pop(usual, None),
        "candidates": list(by_plan.values()),
        "starts": starts,
        "faults": faults,
    }


def _problem_of(contest: Contest) -> Any:
    """The problem and the device, as the case's own public call presents them."""

    def ask(*given: Any) -> None:
        raise _AskedError(*given)

    with contest.operation.lent(_ASKING, ask):
        try:
            contest.workload.library_call(backends.opencl(profiled=False), _ASKING)()
        except _AskedError as asked:
            return asked.args
    raise NotImplementedError("its call plans nothing")
