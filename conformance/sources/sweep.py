"""The exhaustive sweep: every float32 value through the backend, in shards."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from cases.abi.dtypes import Array
from cases.checks.listing import Check
from cases.families.base import Operator
from cases.families.unary import Unary
from conformance.execution.recorded import Recorded
from conformance.judging import mapped
from conformance.judging.judgement import Judgement
from conformance.judging.tally import Tally, band_indices
from conformance.workers.check_run import CheckRun
from oracles import segments
from oracles.grading import Grade, grade
from oracles.segments import FIT_ERROR, SEGMENT
from reports.schema.accuracy import BANDS, Band

SHARDS = 128
SHARD_SIZE = 2**32 // SHARDS
BINADE = 2**23
SAMPLE_STEP = 1021  # every this many results go into the histogram and the vendor's verdicts
_CALL = 2**18
_VENDOR_SAFE_ULP = 32  # no float32 result this close can miss the vendor's tolerance
_PAIR = ("float32", "float32")


def shards_of(operator: Operator) -> Iterator[tuple[Check, Callable[[CheckRun], None]]]:
    if isinstance(operator, Unary) and not operator.attributes and operator.is_valid(_PAIR):
        for shard in range(SHARDS):
            check = Check(operator.api, "sweep", f"{shard * SHARD_SIZE:08x}", _PAIR, measured=True)
            yield check, partial(sweep, operator, shard)


def sweep(operator: Unary, shard: int, check_run: CheckRun) -> None:
    sweeper = Sweeper(operator, check_run)
    all(sweeper.binade(first) for first in range(shard * SHARD_SIZE, (shard + 1) * SHARD_SIZE, BINADE))


def _inputs(patterns: Array) -> Array:
    return patterns.astype(np.uint32).view(np.float32)


class Sweeper:
    """Settles whole segments by `oracles.segments`, and leaves the rest to the ordinary judge."""

    def __init__(self, operator: Unary, check_run: CheckRun) -> None:
        self._check_run, self._judge, self._operator = check_run, check_run.sender.judge, operator
        self._call = operator.build(_PAIR, (_inputs(np.arange(_CALL)),))
        reading = next(iter(operator.readings(self._call)))
        yardstick = mapped.grader_for(operator, reading, "float32", self._judge.profile).yardstick
        assert yardstick and check_run.tally
        self._function, self._yardstick = reading.function, yardstick
        self._expectation = self._judge.expect(self._call)
        self._patterns = self._call.input.storage[:_CALL].view(np.uint32)
        self._score = segments.fastest_scorer()
        self._tally, self._sample = check_run.tally, Tally()
        self._tally.sample = self._sample
        self._right_levels: dict[int, bool] = {}

    def binade(self, first: int) -> bool:
        """Judge the 2^23 inputs from bit pattern `first`. False if the backend died, or refused them."""
        model = segments.model(self._function, first, BINADE // SEGMENT)
        scores, settled = np.zeros((len(model.smooth), 4)), np.zeros(len(model.smooth), np.bool_)
        threshold = min(self._yardstick.limit, _VENDOR_SAFE_ULP) - FIT_ERROR
        worst, worst_row, worst_results = -1.0, 0, None
        samples = []
        for start in range(0, BINADE, _CALL):
            self._patterns += np.uint32((first + start - int(self._patterns[0])) % 2**32)
            judgement = self._judge.judge_all_but_values(
                self._call, self._expectation, self._check_run.sender.host.run(self._call)
            )
            if not judgement.executed:
                self._check_run.record(judgement)
                return False
            judgement.judged = True
            rows = slice(start // SEGMENT, (start + _CALL) // SEGMENT)
            got = judgement.result()
            results, smooth, done = got.reshape(-1, SEGMENT), model.smooth[rows], settled[rows]
            samples.append(got[-start % SAMPLE_STEP :: SAMPLE_STEP].copy())
            if smooth.any():
                self._score(results, smooth, model.scale[rows], model.coefficients[rows], scores[rows])
                done[:] = smooth & (scores[rows, 0] < threshold)
                largest = np.where(done, scores[rows, 0], -1)
                if largest.max() > worst:
                    row = int(largest.argmax())
                    worst, worst_row, worst_results = largest[row], rows.start + row, results[row].copy()
            if model.level[rows].any():
                done |= self._level(results, model.level[rows], model.first_true[rows])
            self._check_run.record(judgement if done.all() else self._with_the_rest_judged(judgement, ~done))
            del judgement, got, results  # the next call reuses their memory, which is still in cache
        self._add(self._sample, _inputs(first + np.arange(0, BINADE, SAMPLE_STEP)), np.concatenate(samples))
        if worst_results is not None:
            # The ordinary path names the worst input, has mpmath settle it, and audits the screen there.
            settled[worst_row] = False
            x = _inputs(first + worst_row * SEGMENT + np.arange(SEGMENT))
            self._add(self._tally, x, worst_results)
            self._function.audit(x[:1].astype(np.float64))
        self._add_settled(first, model, scores, settled)
        return True

    def _add(self, tally: Tally, x: Array, got: Array) -> None:
        tally.add_grades(
            grade(self._function, [x], got, self._yardstick), self._yardstick, self._function, [x], got
        )

    def _level(self, results: Array, level: Array, true: Array) -> Array:
        """Which level segments hold a right result throughout."""
        if np.isnan(true).all() and np.isnan(results).all():  # whatever their payloads
            return level
        bits = results.view(np.uint32)
        uniform = level & (bits.min(axis=1) == bits.max(axis=1))
        # In saturation mode, what is right for a NaN input need not be right below a pole.
        uniform &= np.isfinite(self._patterns[:1].view(np.float32))
        with np.errstate(all="ignore"):
            pairs = true.astype(np.float32).view(np.uint32).astype(np.uint64) << np.uint64(32) | bits[:, 0]
        for pair in np.unique(pairs[uniform]).tolist():
            same = uniform & (pairs == np.uint64(pair))
            if pair not in self._right_levels:
                row = int(same.argmax())
                grades = grade(
                    self._function,
                    [_inputs(self._patterns[row * SEGMENT, None])],
                    results[row, :1],
                    self._yardstick,
                )
                self._right_levels[pair] = bool(
                    grades.grade[0] == Grade.OK and not abs(grades.error[0]) > FIT_ERROR
                )
            uniform[same] = self._right_levels[pair]
        return np.asarray(uniform)

    def _with_the_rest_judged(self, whole: Judgement, rest: Array) -> Judgement:
        if rest.all():
            return self._judge.judge(whole.call, self._expectation, whole.observation, self._tally)
        x, got = (
            values.reshape(-1, SEGMENT)[rest].reshape(-1)
            for values in (whole.call.input.view(), whole.result())
        )
        call = self._operator.build(_PAIR, (x,))
        part = self._judge.judge(
            call, self._expectation, Recorded.with_result(call, got).run(call), self._tally
        )
        if part.faults:  # a finding needs the call as it was sent
            return self._judge.judge(whole.call, self._expectation, whole.observation)
        whole.deviations = part.deviations
        return whole

    def _add_settled(self, first: int, model: segments.Model, scores: Array, settled: Array) -> None:
        _, total, signed, within = scores[settled & model.smooth].sum(axis=0)
        level = settled & model.level
        zeros = np.count_nonzero(level & (np.abs(model.first_true) < 1))
        self._tally.add(
            Band(
                band=BANDS[band_indices(_inputs(np.array([first])))[0]],
                count=SEGMENT * int(settled.sum()),
                scored=SEGMENT * int(np.count_nonzero(settled & model.smooth) + zeros),
                sum_ulp=total,
                sum_signed=signed,
                rounded=int(within) + SEGMENT * int(level.sum()),
                limit=self._yardstick.limit if math.isfinite(self._yardstick.limit) else None,
            )
        )
