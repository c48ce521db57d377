"""Measures the real `auto` under a drafted tuning file, on shapes that played no part in it."""

import time
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from kernelgate.analysis.samples import samples_of
from kernelgate.analysis.searches import is_surely_slower
from kernelgate.harness.interrupts import on_interrupt
from kernelgate.harness.measure.group import Group
from kernelgate.harness.tuning.finals import Result
from kernelgate.harness.tuning.neighbours import Sizes, held_out_sizes, sizes_in
from kernelgate.harness.tuning.rule_order import is_searched_range
from kernelgate.harness.tuning.rulebook import Rulebook, are_of_one_case
from kernelgate.harness.tuning.subjects import Shape, Subject
from kernelgate.harness.tuning.track import CALLS_FOR_FRESH_ROUNDS, Track, by_configuration
from kernelgate.harness.tuning.tuned import Tuned
from kernelgate.planning import tuning
from kernelgate.planning.variants import UNTUNED
from kernelgate.store.records import Measurement
from kernelgate.store.trials import Stage, Trial

_LEAST_ROUNDS, _MOST_ROUNDS, _RIVALS = 3, 8, 3


class HeldOut:
    """The last stage for a few cases. It withdraws the ranges that do harm."""

    def __init__(
        self, track: Track, rulebook: Rulebook, tuned: Tuned, earlier: Sequence[Trial], draft: Path
    ) -> None:
        """`draft` is where it may write the file as that stands."""
        self._earlier_probes = [each for each in earlier if each.stage is Stage.PROBE]
        self._track, self._rulebook, self._tuned = track, rulebook, tuned
        self._drafted = rulebook.tuning()
        draft.write_text(self._drafted.text(), encoding="utf-8")
        self._side = replace(track.side, environment=(*track.side.environment, (tuning.VARIABLE, str(draft))))

    def measure(self, wins: Mapping[Subject, Result], subjects: Sequence[Subject], deadline: float) -> None:
        """`subjects` are all the cases so far."""
        track, groups = self._track, self._groups(wins, subjects, deadline)
        with on_interrupt(lambda: self._judge_cut_short(groups)):
            track.play_fresh(lambda rounds: groups if rounds < _MOST_ROUNDS else (), deadline)
        for group, subject in groups.items():
            if not self._judge(subject, group):
                self._note_late(subject)
        track.close()  # Its process follows the draft, so no later case can use it.

    def _judge_cut_short(self, groups: Mapping[Group, Subject]) -> None:
        for group, subject in groups.items():
            self._track.end_cut_short(group)
            self._judge(subject, group)

    def _judge(self, subject: Subject, group: Group) -> bool:
        """Stores the trials, and withdraws a range that did harm. False if there were too few rounds."""
        track, measured = self._track, by_configuration(group)
        does_harm = _loses("auto", measured)
        has_loser = any(each.status == "failed" or _loses(name, measured) for name, each in measured.items())
        shape = track.shape_of(subject, group, has_slower=True) if has_loser else Shape()
        cause = self._drafted.rule_for(subject.operation, shape.key) if shape.key else None
        blamed = subject.full_name(cause.configuration) if cause else UNTUNED
        is_decided = does_harm or not group.live or group.rounds >= _LEAST_ROUNDS
        trials = [each for each in _blaming(blamed, measured) if is_decided or each.status == "failed"]
        stored = {each.configuration: each for each in track.store(subject, Stage.HELD_OUT, trials, shape)}
        if does_harm:
            self._withdraw(subject, cause, stored.get("auto") or stored[blamed])
        return is_decided

    def _groups(
        self, wins: Mapping[Subject, Result], subjects: Sequence[Subject], deadline: float
    ) -> dict[Group, Subject]:
        track, groups = self._track, dict[Group, Subject]()
        spare = deadline - time.monotonic() - track.first_round_seconds
        for subject, result in wins.items():
            nearby = map(subject.full_name, self._rulebook.choices_near(subject.operation, subject.key))
            rivals = list(dict.fromkeys([result.configuration, *nearby, *result.finalists]))[:_RIVALS]
            shapes = held_out_sizes(subject.sizes, self._sizes_seen(subject.case.suite, subjects), track.rng)
            if not shapes:
                self._tuned.too_small.append(subject)
            for sizes in shapes:
                if (seconds := (1 + len(rivals)) * CALLS_FOR_FRESH_ROUNDS * result.call_seconds) < spare:
                    groups[track.group(subject, (UNTUNED, "auto", *rivals), sizes, self._side)] = subject
                    spare -= seconds
                else:
                    self._note_late(subject)
        return groups

    def _sizes_seen(self, suite: str, subjects: Sequence[Subject]) -> set[Sizes]:
        """A shape that another case tuned or probed has had a say in the rules too."""
        trials = (*self._earlier_probes, *self._track.trials)
        probed = (sizes_in(each.sizes) for each in trials if each.case[0] == suite and each.sizes)
        tuned = (tuple(each.sizes) for each in subjects if each.case.suite == suite)
        return {*tuned, *probed}

    def _note_late(self, subject: Subject) -> None:
        if subject not in self._tuned.too_late:
            self._tuned.too_late.append(subject)

    def _withdraw(self, subject: Subject, cause: tuning.Rule | None, loss: Trial) -> None:
        """The range that did harm, and the other one of its case. That may be a neighbouring case."""
        if cause and not is_searched_range(cause):
            self._tuned.harmful += [cause] if cause not in self._tuned.harmful else []
            return
        for rule in filter(is_searched_range, self._rulebook.rules_of(subject.operation)):
            if are_of_one_case(rule, cause) if cause else rule.covers(subject.key):
                self._rulebook.withdraw(rule)
                self._tuned.withdrawn.append((rule, loss))


def _loses(name: str, measured: Mapping[str, Measurement]) -> bool:
    if len(samples := samples_of({each: measured[each] for each in (name, UNTUNED)})) < 2:
        return measured[name].status == "failed" and measured[UNTUNED].status != "failed"
    return is_surely_slower(samples[name], samples[UNTUNED])


def _blaming(name: str, measured: Mapping[str, Measurement]) -> Iterable[Measurement]:
    """A failure of `auto` is that of the configuration which it ran."""
    if (auto := measured["auto"]).status != "failed":
        return measured.values()
    others = (each for own, each in measured.items() if own not in ("auto", name))
    return [*others, replace(auto, params={**auto.params, "variant": name})]
