"""Finds the profiles of a group's instances: how long each is watched, and what is checked after that."""

from collections.abc import Collection, Mapping

from kernelgate.harness.measure import pilot
from kernelgate.harness.measure.pauses import lengthen_turns
from kernelgate.harness.measure.protocol import LONG_HORIZON, Effort, Horizon, Profile
from kernelgate.harness.sources.base import Instance, Loaded


def add_profiles(
    profiles: dict[Instance, Profile], loaded: Mapping[Instance, Loaded], effort: Effort, horizon: Horizon
) -> None:
    """Of the instances that have none. Each is added as it is found, and so outlasts another's failure."""
    new = {each: loaded[each] for each in loaded if each not in profiles}
    pilots = {each: pilot.Pilot(new[each]) for each in new if effort.judges(each)}

    def watch(instance: Instance, least: float) -> None:
        profiles[instance] = pilots[instance].watch(least, horizon.most)
        if effort.settles:
            new[instance].settle()

    for instance in new:
        if not instance.case.is_repeated:
            # Otherwise the side that first imports a module pays, for both, to compile it.
            new[instance].run([1], None, 0)
        if instance in pilots:
            watch(instance, horizon.least)
        else:
            profiles[instance] = pilot.sketch(new[instance])
    for instance in pilots:
        if pilot.differ([profiles[each] for each in _sides_of(instance, pilots)]):
            watch(instance, min(LONG_HORIZON, horizon.most))
        horizon.spend(pilots[instance].seconds)
    if effort.checks_pauses:
        lengthen_turns({each: loaded[each] for each in loaded if effort.judges(each)}, profiles, effort)


def _sides_of(instance: Instance, instances: Collection[Instance]) -> list[Instance]:
    return [each for each in instances if each.case.name == instance.case.name]
