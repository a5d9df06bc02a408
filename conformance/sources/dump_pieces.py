"""Judges a dumped call. A large one is read in pieces if its rows are independent, so memory stays flat."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from cases.abi.call import Call, Operands, Shape, Tensor, dense_strides
from cases.abi.dtypes import Array
from cases.abi.stored import MAX_ELEMENTS
from cases.declaring.building import arrays_in
from cases.declaring.operator import Operator
from cases.inputs.broadcasting import common_shape
from cases.inputs.layouts import with_another_prefill
from cases.messages import join, msg
from cases.rules.deviations import ONE_SIDED
from cases.rules.expectation import Expectation
from conformance.execution.recorded import Recorded
from conformance.judging.judge import Judge
from conformance.judging.judgement import Fault, Judgement
from conformance.judging.tally import Tally
from conformance.sources.array_files import ArrayFile
from conformance.triage.diagnosis import alone
from conformance.triage.evidence import Evidence
from conformance.workers.check_run import CheckRun
from reports.schema.extent import merged, shared_spans

PIECE = 2**19  # elements
_SAMPLE = 2**17  # inexact results, which show whether rounding always goes one way
_TIES_TO_SETTLE = 2**15
_Name = tuple[str, ...]


def independent_axes(operator: Operator, operands: Operands) -> int:
    """On how many leading axes the call is to be cut into pieces. It is 0 for a small one."""
    if operator.signature.input_lists or list(operator.shapes.flaws(operands)):
        return 0
    shape = common_shape([each.shape for each in arrays_in(operands)]) or ()
    if math.prod(shape) <= PIECE:
        return 0
    axes = len(shape) if operator.is_elementwise or operator.name == "silu_backward" else 0
    if operator.name == "softmax":
        axes = operands[1] % len(shape)
    elif operator.name == "layer_norm":
        axes = len(shape) - len(operands[1])
    elif operator.name == "circular_pad2d" and min(operands[1]) >= 0:  # a negative pad has two readings
        axes = len(shape) - 2
    return axes if math.prod(shape[axes:]) <= MAX_ELEMENTS else 0


def at_full_size(operator: Operator, corners: Call, operands: Operands) -> Call:
    """A call on one element of each operand, with the shapes of the whole. It holds no more values."""

    def stretched(tensor: Tensor, shape: Shape) -> Tensor:
        storage = np.broadcast_to(tensor.storage[:1], math.prod(shape))
        return replace(tensor, shape=shape, strides=dense_strides(shape), storage=storage)

    shapes = dict(zip(operator.output_keys(corners), operator.shapes.out_shapes(operands), strict=True))
    shapes |= {key: each.shape for key, each in zip(corners.inputs, arrays_in(operands), strict=True)}
    return corners.with_tensors({key: stretched(each, shapes[key]) for key, each in corners.tensors.items()})


def _boxes(shape: Shape, axes: int) -> Iterator[tuple[Shape, Shape]]:
    """Each piece's first index and sizes, on the axes that are cut. Its elements are consecutive."""
    axis = next((k for k in range(axes) if math.prod(shape[k + 1 :]) <= PIECE), axes - 1)
    step = max(PIECE // math.prod(shape[axis + 1 :]), 1)
    for outer in np.ndindex(shape[:axis]):
        for start in range(0, shape[axis], step):
            yield (*outer, start), (*[1] * axis, min(step, shape[axis] - start))


def _start(shape: Shape, first: Shape) -> int:
    axes = zip(first, shape, dense_strides(shape), strict=False)
    return sum(index * stride for index, size, stride in axes if size > 1)


def _cut(file: ArrayFile, rank: int, first: Shape, sizes: Shape) -> Array:
    """What broadcasts to this piece of a tensor of this rank."""
    first, sizes = first[rank - len(file.shape) :], sizes[rank - len(file.shape) :]
    shape = (*map(min, file.shape, sizes), *file.shape[len(sizes) :])
    return file.read(_start(file.shape, first), math.prod(shape)).reshape(shape)


def _judged(judge: Judge, call: Call, results: Sequence[Array], tally: Tally | None = None) -> Judgement:
    """Only values are judged: the files say nothing of statuses or of memory."""
    call = with_another_prefill(call, dict(zip(call.outputs, results, strict=True)))
    return judge.judge(call, Expectation(), Recorded.with_result(call, *results).run(call), tally)


def _name(fault: Fault) -> _Name:
    return fault.tensor, *fault.name


def _joined(first: Fault, second: Fault) -> Fault:
    """One fault in two pieces. It is described by the worse element, or else by the earlier."""
    worse, other = sorted((first, second), key=lambda fault: -(fault.ulp or math.inf))
    return replace(
        worse,
        count=first.count + second.count,
        bands=tuple(dict.fromkeys([*worse.bands, *other.bands])),
        parts=merged([*first.parts, *second.parts]) if first.parts and second.parts else (),
        other_spans=shared_spans([first.other_spans, second.other_spans]),
    )


def _smallest(judge: Judge, judgement: Judgement, fault: Fault) -> Evidence:
    if judgement.errors and fault.index is not None and len(judgement.call.outputs) == 1:
        single = alone(judge.operators[judgement.call.api], judgement.call, fault)
        small = _judged(judge, single, [judgement.result()[fault.index, None]])
        if small.faults:
            return Evidence(small, small.faults[0])
    return Evidence(judgement, fault)


class _Total:
    """What the pieces of a call add up to."""

    def __init__(self, judge: Judge, call: Call) -> None:
        self._judge, self.tally = judge, Tally(ties_to_settle=_TIES_TO_SETTLE)
        self._whole = Judgement(call, Expectation(), Recorded(call).run(call), executed=True)
        self._faults: dict[_Name, Fault] = {}
        self._deviating: dict[_Name, Fault] = {}
        self._worst_pieces: dict[_Name, Judgement] = {}

    def add(self, piece: Judgement, first: Shape) -> None:
        for known, found in ((self._faults, piece.faults), (self._deviating, piece.deviating)):
            for fault in found:
                start = _start(self._whole.call.outputs[fault.tensor].shape, first)
                index, name = None if fault.index is None else start + fault.index, _name(fault)
                moved = replace(fault, index=index, wrong=None)
                known[name] = _joined(known[name], moved) if name in known else moved
                if known[name].index == index:
                    self._worst_pieces[name] = piece
        self._whole.judged |= piece.judged
        self._whole.partly = self._whole.partly or piece.partly or piece.note

    @property
    def has_faults(self) -> bool:
        return bool(self._faults)

    def judgement(self) -> Judgement:
        whole, deviating = self._whole, list(self._deviating.values())
        faults, deviations = [self._faults[name] for name in sorted(self._faults)], Counter[str]()
        for fault in deviating:
            deviations[fault.cause] += fault.count
        return replace(
            whole,
            faults=[*faults, *deviating] if self._judge.strict else faults,
            deviating=deviating,
            deviations=deviations,
            undefined=not whole.judged,
            note="" if whole.judged else whole.partly,
        )

    def example(self, fault: Fault) -> Evidence:
        """Its piece is judged again as a call of its own, in which the element has another place."""
        piece = self._worst_pieces[_name(fault)]
        again = _judged(self._judge, piece.call, list(piece.results().values()))
        return _smallest(
            self._judge, again, next(each for each in again.faults if _name(each) == _name(fault))
        )


@dataclass(frozen=True)
class Dumped:
    call: Call
    """It holds no values if there are `axes` to cut."""
    axes: int
    inputs: Sequence[ArrayFile]
    results: Sequence[ArrayFile]
    call_on: Callable[[Sequence[Array]], Call]
    """The same call on other input tensors."""

    @property
    def _shape(self) -> Shape:
        return common_shape([file.shape for file in self.inputs]) or ()

    def first_piece(self) -> Call:
        if not self.axes:
            return self.call
        box = next(_boxes(self._shape, self.axes))
        return self.call_on([_cut(file, len(self._shape), *box) for file in self.inputs])

    def judge(self, check_run: CheckRun) -> None:
        judge = check_run.sender.judge
        if self.axes and (total := self._total(judge)):
            judgement, check_run.tally = total.judgement(), total.tally
            examples = list(map(total.example, judgement.faults))
        else:
            call = self.call_on([file.whole() for file in self.inputs]) if self.axes else self.call
            check_run.tally = Tally(ties_to_settle=_TIES_TO_SETTLE)
            judgement = _judged(judge, call, [file.whole() for file in self.results], check_run.tally)
            examples = [_smallest(judge, judgement, fault) for fault in judgement.faults]
        check_run.count(judgement)
        for fault, example in zip(judgement.faults, examples, strict=True):
            element = "" if fault.index is None else msg("It is element {index}", index=fault.index)
            failure = check_run.fail(judgement, replace(fault, remark=join([fault.remark, element], " ")))
            failure.reproducer = example.reproducer(check_run.sender)

    def _total(self, judge: Judge) -> _Total | None:
        """None where only the whole call can be judged.

        The vendor's tolerance lets a share of the whole miss it, and truncation must explain all of it.
        """
        is_elementwise = judge.operators[self.call.api].is_elementwise
        if judge.profile.vendor and not is_elementwise:
            return None
        total = self._in_pieces(replace(judge, miss_share=0))
        judgement = total.judgement()
        missed = sum(fault.count for fault in judgement.faults if fault.cause == "inaccurate")
        if judge.profile.vendor and 0 < missed <= judge.miss_share * self.call.output.size:
            return self._in_pieces(replace(judge, miss_share=1))
        return total if is_elementwise or ONE_SIDED.id not in judgement.deviations else None

    def _in_pieces(self, judge: Judge) -> _Total:
        total, lenient, samples = _Total(judge, self.call), replace(judge, strict=False), []
        rank, boxes = len(self._shape), list(_boxes(self._shape, self.axes))
        for first, sizes in boxes:
            inputs, results = (
                [_cut(file, rank, first, sizes) for file in files] for files in (self.inputs, self.results)
            )
            piece = _judged(replace(lenient, origin=first), self.call_on(inputs), results, total.tally)
            for errors in piece.errors.values():
                # A piece may hold too few binades to show that rounding leans, or only those where it does.
                piece.deviating = [each for each in piece.deviating if each.cause != ONE_SIDED.id]
                inexact = np.flatnonzero(errors > 0)
                places = inexact[:: inexact.size * len(boxes) // _SAMPLE + 1]
                samples.append([each.flat[places] for each in np.broadcast_arrays(*inputs, *results)])
            total.add(piece, first)
        if any(each[0].size for each in samples) and not total.has_faults:
            *columns, result = map(np.concatenate, zip(*samples, strict=True))
            pairs = zip(self.inputs, columns, strict=True)
            call = self.call_on([file.whole() if file.size == 1 else column for file, column in pairs])
            sample = _judged(lenient, call, [result])
            leaning = [each for each in sample.deviating if each.cause == ONE_SIDED.id]
            total.add(replace(sample, faults=[], deviating=leaning), ())
        return total
