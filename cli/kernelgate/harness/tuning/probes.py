"""Races a winner against the built-in choice on nearby shapes, to learn how far its rule may reach."""

import enum
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

from kernelgate.analysis import racing
from kernelgate.analysis.estimates import MARGIN
from kernelgate.analysis.losses import loses_probe
from kernelgate.analysis.searches import barred_by
from kernelgate.harness.interrupts import on_interrupt
from kernelgate.harness.tuning import neighbours
from kernelgate.harness.tuning.evidence import Evidence
from kernelgate.harness.tuning.neighbours import Sizes
from kernelgate.harness.tuning.race import Length
from kernelgate.harness.tuning.subjects import Subject
from kernelgate.harness.tuning.track import Track, by_configuration, has_failures
from kernelgate.planning.tuning import Key
from kernelgate.planning.variants import UNTUNED
from kernelgate.store.trials import Stage, Trial, in_groups

_LENGTH = Length(turns=24, seconds=0.15, drops=False)


class _Probe(NamedTuple):
    """A shape on which the winner is faster."""

    sizes: Sizes
    key: Key
    speedup: float


class _Miss(enum.Enum):
    """Why a shape gives no probe."""

    NO_GAIN = enum.auto()
    HARM = enum.auto()
    """The winner or the built-in choice fails there."""
    UNSUPPORTED = enum.auto()
    LATE = enum.auto()
    NOTHING_NEW = enum.auto()
    """It is the case's own shape, or there the winner has the built-in choice's plan."""


class Prober:
    """Finds the keys of the shapes near a case on which its winner is right, and evenly faster.

    It goes on from the case's earlier trials, so a busy machine cannot shrink a range that those gave.
    """

    def __init__(
        self,
        track: Track,
        subject: Subject,
        winner: str,
        speedup: float,
        evidence: Evidence,
        deadline: float,
    ) -> None:
        self._track, self._subject, self._winner = track, subject, winner
        self._speedup, self._deadline, self._own = speedup, deadline, tuple(subject.sizes)
        self._is_barred = False
        self._stored = dict(_stored_probes(evidence.trials_of(subject.case), winner))
        self._doubted = evidence.doubtful_losses(subject, winner)
        self._probes: dict[Sizes, _Probe | _Miss] = {self._own: _Miss.NOTHING_NEW}
        self._trusts_stored_losses = True

    @property
    def is_unopposed(self) -> bool:
        """Whether no shape so far speaks against the winner."""
        return not any(_forbids_range(each) and each is not _Miss.LATE for each in self._probes.values())

    @property
    def ran_out_of_time(self) -> bool:
        return _Miss.LATE in self._probes.values()

    def along_leading_size(self) -> list[Key]:
        """Outwards from the case, as far as the winner holds each way. Round sizes are a last resort."""
        return self._doubting_losses(self._along_leading_size)

    def around(self) -> list[Key]:
        return self._doubting_losses(self._around)

    def _doubting_losses(self, probing: Callable[[], list[Key]]) -> list[Key]:
        """If stored losses leave no range, their shapes are probed again, since noise may be their cause."""
        self._trusts_stored_losses = True
        if keys := probing():
            return keys
        self._trusts_stored_losses = False
        return probing()

    def _along_leading_size(self) -> list[Key]:
        for up, down in neighbours.walks(self._own):
            if (above := self._walk(up)) is None or (below := self._walk(down)) is None:
                continue
            while above or below:
                if self._is_even([*above, *below]):
                    return self._keys_if_all_holds([*above, *below])
                min(filter(None, (above, below)), key=lambda walk: walk[-1].speedup).pop()
        return []

    def _around(self) -> list[Key]:
        for corners in neighbours.corners(self._own):
            if self._is_even(probes := self._walk(corners, must_end=True) or []):
                return self._keys_if_all_holds(probes)
        return []

    def _walk(self, shapes: Sequence[Sizes], *, must_end: bool = False) -> list[_Probe] | None:
        """The probes before the first loss. None if such sizes do not suit the winner's kernel."""
        passed = []
        for sizes in dict.fromkeys(shapes):
            if isinstance(found := self._recall_or_probe(sizes), _Probe):
                passed.append(found)
            elif found in (_Miss.NO_GAIN, _Miss.LATE) and not must_end:
                break
            elif _forbids_range(found):
                return None
        return passed

    def _recall_or_probe(self, sizes: Sizes) -> _Probe | _Miss:
        stored = None if sizes in self._probes else self._stored.get(sizes)
        if stored and (stored is not _Miss.NO_GAIN or self._trusts_stored_losses):
            return stored
        return self._probe_once(sizes)

    def _probe_once(self, sizes: Sizes) -> _Probe | _Miss:
        if sizes not in self._probes:
            self._probes[sizes] = self._probe(sizes)
        return self._probes[sizes]

    def _probe(self, sizes: Sizes) -> _Probe | _Miss:
        if self._is_barred:
            return _Miss.HARM
        if time.monotonic() > self._deadline:
            return _Miss.LATE
        track, group = self._track, self._track.group(self._subject, (UNTUNED, self._winner), sizes)
        with on_interrupt(lambda: track.store_failures(self._subject, Stage.PROBE, group)):
            track.race(group, _LENGTH)
        measured = by_configuration(group)
        is_timed = all(each.status == "ok" for each in measured.values())
        is_lost = is_timed and loses_probe(measured[self._winner], measured[UNTUNED])
        shape = track.shape_of(self._subject, group, has_slower=is_lost)
        trials = track.store(self._subject, Stage.PROBE, measured.values(), shape)
        if has_failures(group):
            self._is_barred = bool(barred_by(trials))
            return _Miss.HARM
        return _shown(in_groups(trials)[0], self._winner) if is_timed else _Miss.UNSUPPORTED

    def _is_even(self, probes: Sequence[_Probe]) -> bool:
        return racing.holds_nearby([each.speedup for each in probes], self._speedup)

    def _keys_if_all_holds(self, probes: Sequence[_Probe]) -> list[Key]:
        """The probes have awkward sizes. Between them, either side may take another path on rounder ones."""
        shapes = [self._own, *(each.sizes for each in probes)]
        for sizes in neighbours.rounder_between(shapes):
            if _forbids_range(self._recall_or_probe(sizes)):
                return []
        for sizes in (each for each in self._doubted if neighbours.lies_between(each, shapes)):
            if _forbids_range(self._probe_once(sizes)):
                return []
        return [each.key for each in probes]


def _forbids_range(found: _Probe | _Miss) -> bool:
    return isinstance(found, _Miss) and found is not _Miss.NOTHING_NEW


def _shown(group: Mapping[str, Trial], winner: str) -> _Probe | _Miss:
    usual, own = group[UNTUNED], group[winner]
    if own.measurement.same_as:
        return _Miss.NOTHING_NEW
    # One burst of noise would decide the mean of so few turns. The held-out shapes go by means.
    turns = usual.measurement.rounds[0], own.measurement.rounds[0]
    if (speedup := min(racing.usual_ratio(*turns), racing.best_ratio(*turns))) < MARGIN:
        return _Miss.NO_GAIN
    return _Probe(neighbours.sizes_in(own.sizes), own.key, speedup) if own.key else _Miss.HARM


def _stored_probes(trials: Sequence[Trial], winner: str) -> Iterator[tuple[Sizes, _Probe | _Miss]]:
    for group in in_groups(each for each in trials if each.stage is Stage.PROBE):
        if {UNTUNED, winner} <= group.keys() and group[winner].key:
            yield neighbours.sizes_in(group[winner].sizes), _shown(group, winner)
