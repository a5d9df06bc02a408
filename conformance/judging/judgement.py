"""What the judge says about one call."""

from __future__ import annotations

import zlib
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from cases.abi.call import Call, Shape
from cases.abi.dtypes import DTYPES, Array, hex_bits, numeric, raw
from cases.declaring.truths import Mapped
from cases.inputs.numbers import Span
from cases.messages import Message, join, msg, phrase, with_aside
from cases.policy.waivers import FailureKind
from cases.rules.deviations import Deviation
from cases.rules.expectation import Expectation
from conformance.backends.protocol import Observation
from reports.schema.extent import Part
from reports.schema.records import Spot, Verdict
from reports.text import relative_error, with_relative


@dataclass(frozen=True, eq=False)
class Fault:
    kind: FailureKind
    cause: str
    expected: str
    actual: str
    count: int = 1
    ulp: float | None = None
    index: int | None = None
    """The worst element of the output, counted through its view."""
    wrong: Array | None = None
    """Which of the output's elements have this fault."""
    bands: tuple[str, ...] = ()
    """Of the inputs that have it; the worst one's comes first."""
    spot: Spot | None = None
    remark: str = ""
    detail: str = ""
    """All that the backend said, where `actual` has room for only a part."""
    tensor: str = ""
    """The output that `index` and `wrong` are about."""
    parts: Sequence[Part] = ()
    """The magnitudes of the first input at the wrong elements."""
    other_spans: Mapping[str, Span] = field(default_factory=dict)
    """The smallest and the largest magnitude of each other operand there."""
    explain: Callable[[int], str] | None = None
    """Given `count`, the likely cause. That takes judging again, so it waits until the fault is described."""
    before: Sequence[Call] = ()
    """The earlier calls that the result was held against. It shows no fault without them."""
    relative: float | None = None
    """The relative error of the worst element."""

    @property
    def name(self) -> tuple[FailureKind, str]:
        return self.kind, self.cause

    def describe(self, call: Call) -> str:
        expected, actual = phrase(self.expected), phrase(self.actual)
        text = msg("{call}: expected {expected}; got {actual}", call=call, expected=expected, actual=actual)
        return join([text, self.remark, self.explain(self.count) if self.explain else ""], ". ")


@dataclass(eq=False)
class Judgement:
    call: Call
    expectation: Expectation
    observation: Observation
    status_verdict: Verdict = "pass"
    faults: list[Fault] = field(default_factory=list)
    deviations: Counter[str] = field(default_factory=Counter)
    deviating: list[Fault] = field(default_factory=list)
    """The deviations, as the faults that --strict makes of them."""
    note: str = ""
    undefined: bool = False
    """Mathematics gives some output no single value; `note` says why."""
    partly: str = ""
    """Why some elements were not judged, where others were."""
    defined: dict[str, int] = field(default_factory=dict)
    """For an output that the call need not fill, how many elements at its start it must."""
    executed: bool = False
    judged: bool = False
    """At least one output element was held to a reference."""
    errors: dict[str, Array] = field(default_factory=dict)
    """The absolute ULP errors of each elementwise output: Inf for a deviation, NaN where there is none.

    Where operands and results repeat, it may hold only their first period.
    """
    truths: dict[str, Mapped] = field(default_factory=dict)
    """Of the same outputs."""
    baseline: Judgement | None = None
    about_the_other: str = ""
    """In a differential run: how the other backend was wrong."""

    @property
    def verdict(self) -> Verdict:
        if self.faults:
            return "fail"
        if self.deviations:
            return "deviation"
        return "unspecified" if self.undefined else self.status_verdict

    @property
    def promised(self) -> bool:
        """The page promises that the call computes something."""
        return self.expectation.valid and any(tensor.size for tensor in self.call.outputs.values())

    def result(self, key: str = "") -> Array:
        """An output's elements as the call left them, flat. Without a key, the first output's."""
        key = key or next(iter(self.call.outputs))
        return self.call.outputs[key].view(self.observation.storages[key]).reshape(-1)

    def results(self) -> dict[str, Array]:
        return {key: self.result(key) for key in self.call.outputs}

    def checksum(self, key: str) -> Spot:
        """It marks what the call left in the part of an output that has a defined value."""
        got, offset = self.result(key), self.call.outputs[key].offset
        filled = got[: self.defined.get(key)]
        checksum = filled.size, zlib.crc32(filled.tobytes())
        return Spot(tensor=key, position=offset, bits=hex_bits(got[0, ...]), checksum=checksum)

    def deviate(self, deviation: Deviation, fault: Fault) -> None:
        """Record a fault that has a name. Only a listed deviation passes."""
        fault = replace(fault, cause=deviation.id)
        if not deviation.fails:
            self.deviations[deviation.id] += fault.count
            self.deviating.append(fault)
        elif deviation.evidence:
            remark = msg(
                "The cause is known: {summary} Source: {evidence}",
                summary=phrase(deviation.summary),
                evidence=phrase(deviation.evidence),
            )
            self.faults.append(replace(fault, remark=remark))
        else:
            self.faults.append(replace(fault, remark=deviation.summary))


class Output:
    """One output tensor while its values are judged."""

    def __init__(self, judgement: Judgement, key: str, origin: Shape = ()) -> None:
        self.judgement, self.key, self._origin = judgement, key, origin
        self.tensor, self.got = judgement.call.outputs[key], judgement.result(key)
        self.dtype = DTYPES[self.tensor.dtype]

    def place(self, index: int) -> str:
        where = [int(k) for k in np.unravel_index(index, self.tensor.shape)] if self.tensor.shape else []
        for axis, first in enumerate(self._origin):
            where[axis] += first
        if len(self.judgement.call.outputs) > 1:
            return msg("{index} of {output}", index=where, output=self.key)
        return str(where)

    def spot(self, index: int, right: Array, tolerance: float | None = None) -> Spot:
        return Spot(
            tensor=self.key, position=self.tensor.position(index), bits=hex_bits(right), tolerance=tolerance
        )

    def fail(self, fault: Fault) -> None:
        self.judgement.faults.append(self._own(fault))

    def deviate(self, deviation: Deviation, fault: Fault) -> None:
        self.judgement.deviate(deviation, self._own(fault))

    def _own(self, fault: Fault) -> Fault:
        if not (fault.kind == "value" and fault.ulp and fault.spot and fault.index is not None):
            return replace(fault, tensor=self.key)
        right = np.frombuffer(bytes.fromhex(fault.spot.bits[2:])[::-1], self.got.dtype)
        pair = (numeric(each, self.dtype.name).item() for each in (self.got[fault.index, None], right))
        relative = relative_error(*pair)
        actual = with_relative(fault.actual, fault.ulp, relative)
        return replace(fault, tensor=self.key, relative=relative, actual=actual)

    def note_judged(self, unjudged: int, reason: str) -> None:
        judgement = self.judgement
        if unjudged < self.got.size:
            judgement.judged, judgement.partly = True, reason if unjudged else judgement.partly
        else:
            judgement.undefined, judgement.note = True, reason

    def without_unwritten(self, wrong: Array, right: Callable[[int], Spot | None]) -> Array:
        """Report the wrong elements that still hold their prefill, and return the other wrong ones."""
        call = self.judgement.call
        if call.owners[self.key] in call.inputs or not wrong.any():
            return wrong
        unwritten = wrong & (raw(self.got) == raw(self.tensor.view()).reshape(-1))
        if count := int(np.count_nonzero(unwritten)):
            index = int(unwritten.argmax())
            actual = msg(
                "{count} of {size} elements still as they were prefilled, the first at index {index}",
                count=count,
                size=self.got.size,
                index=index,
            )
            expected = msg("every element of {output} written", output=self.key)
            fault = Fault("memory", "unwritten", expected, actual, count, index=index, wrong=unwritten)
            self.fail(replace(fault, spot=right(index)))
        return np.asarray(wrong & ~unwritten)


def show(element: Array) -> str:
    """An element in decimal and in hex."""
    value, bits = decimal(element), hex_bits(element)
    return with_aside(value, bits) if isinstance(value, Message) else f"{value} ({bits})"


def off_by(actual: str, ulp: float | None) -> str:
    return msg("{actual}, {ulp:.6g} ULP off", actual=actual, ulp=ulp) if ulp else actual


def within(expected: str, distance: float | None) -> str:
    return (
        msg("{expected} within {distance:.3g}", expected=expected, distance=distance)
        if distance
        else expected
    )


def decimal(element: Array) -> str:
    """Enough digits to name the element exactly."""
    value = np.asarray(element).reshape(())
    if value.dtype == np.bool_:
        return {0: "False", 1: "True"}.get(int(raw(value)), phrase("neither False nor True"))
    with np.errstate(invalid="ignore"):
        is_narrow_float = value.dtype.itemsize == 2 and value.dtype.kind not in "iu"
        return str((value.astype(np.float32) if is_narrow_float else value)[()])
