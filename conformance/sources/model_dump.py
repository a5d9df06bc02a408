"""Judges the results that a model's dump saved, call by call, with no device."""

from __future__ import annotations

import functools
import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from cases.abi.call import Call, Shape
from cases.abi.dtypes import DTYPES, FLOATS, Array, convert, raw
from cases.checks.listing import Check
from cases.declaring.formula import Formula
from cases.declaring.truths import Bounded, Copied, Estimate, Mapped, Truth
from cases.errors import UsageError
from cases.importers.recipe import CaseFile
from cases.models.cases import summary_of
from cases.models.launching import Launch
from cases.models.lowering import Lowered, lowered
from cases.models.symbols import Symbol, symbols_in
from cases.models.torch_calls import MAX_MODEL_BYTES, TorchCall, torch_calls
from cases.operators.registry import Registry
from cases.rules.expectation import Expectation
from cases.user_files import read_json
from conformance.backends.numpy.backend import NumpyBackend
from conformance.backends.protocol import Outcome, Setup
from conformance.execution.recorded import Recorded
from conformance.judging.tally import Tally
from conformance.sources.saved_tensors import load_tensor
from conformance.triage.evidence import Evidence
from conformance.workers.check_run import CheckRun
from conformance.workers.worker import Task
from oracles.bounds import Arithmetic, Value, stored
from oracles.casts import exactly_wide
from oracles.formats import FORMATS
from oracles.limits import ROUNDED, Limits
from reports.schema.records import MODEL_CALL, Result

_TENSORS = "dump_tensor_data"
_LARGEST_REPRODUCER = 2**20


@dataclass(frozen=True)
class _Saved:
    """A launch whose output the dump holds."""

    launch: Launch
    outputs: list[tuple[Symbol, Symbol]]
    """As the mapping gives each, and as the dump has it."""
    earlier: list[tuple[Symbol, Symbol]]
    """Likewise the result of the forward call, which a gradient may need."""


def _launched(ours: Iterable[Any], theirs: Iterable[Any]) -> list[tuple[Symbol, Symbol]]:
    pairs = (
        pair for pair in zip(ours, theirs, strict=False) if all(isinstance(each, Symbol) for each in pair)
    )
    return [pair for pair in pairs if isinstance(pair[0].source, tuple) and pair[0].size]


def _saved_launches(call: TorchCall, found: Lowered) -> list[_Saved]:
    earlier = _launched([found.forward], call.forward.results) if call.forward else []
    earlier = [(ours, theirs) for ours, theirs in earlier if theirs.source and ours.size == theirs.size]
    saved: dict[Launch, _Saved] = {}
    for ours, theirs in _launched(found.results, call.results):
        saved.setdefault(ours.source[0], _Saved(ours.source[0], [], earlier)).outputs.append((ours, theirs))
    return list(saved.values())


def _is_packed(ours: Symbol) -> bool:
    return ours.source[1] in ours.source[0].operator.packed_outputs


def _fits(ours: Symbol, theirs: Symbol) -> bool:
    has_room = ours.size >= theirs.size if _is_packed(ours) else ours.size == theirs.size
    return has_room and ours.dtype == theirs.dtype


def _followed(call: TorchCall, operators: Registry) -> tuple[Lowered, list[_Saved]]:
    found = lowered(call, operators, has_values=True)
    saved = _saved_launches(call, found)
    pairs = [pair for each in saved for pair in each.outputs]
    inputs = symbols_in([each.operands for each in found.launches])
    if found.reason or found.apart:
        return found, []
    if not saved:
        return Lowered(apart="no kernel") if call.forward else Lowered(
            reason="the dump does not hold its result"
        ), []
    if any(each.source is None for each in (*inputs, *(theirs for _, theirs in pairs))):
        return Lowered(reason="the dump did not save its tensors"), []
    if not all(_fits(*pair) for pair in pairs):
        return Lowered(reason="its result has another shape or dtype than the entry point's"), []
    return found, saved


@functools.lru_cache(maxsize=1)
def _calls_in(path: Path) -> list[TorchCall]:
    return torch_calls(read_json(path, MAX_MODEL_BYTES), path)


def listing(path: Path, operators: Registry) -> CaseFile:
    """What the report needs to know of each call."""
    calls, file = _calls_in(path), CaseFile(name=path.name)
    if not any(each.source for call in calls for each in symbols_in([call.arguments, call.results])):
        raise UsageError(f'{path} holds only statistics; dump with the task "tensor", or use certify --cases')
    if not path.with_name(_TENSORS).is_dir():
        raise UsageError(f"{path} has no folder {_TENSORS} beside it; copy the dump's whole folder")
    for call in calls:
        found, saved = _followed(call, operators)
        names = [_name(call, number) for number in range(len(saved))]
        file.model.append(
            summary_of(call, found).model_copy(update={"count": 1, "places": [call.key], "cases": names})
        )
    return file


def _name(call: TorchCall, number: int) -> str:
    return f"{call.key}-{number + 1}" if number else call.key


def tasks(path: Path, operators: Registry) -> Iterator[Task]:
    for call in _calls_in(path):
        for number, saved in enumerate(_followed(call, operators)[1]):
            name, launch = _name(call, number), saved.launch
            check = Check(launch.operator.api, "value", f"dump/{name}", launch.typing)
            yield Task(
                check, functools.partial(_judge, path.with_name(_TENSORS), saved, f"{path.name}/{name}")
            )


class _Values:
    """What a symbol holds: an array if that is known exactly, and otherwise a value with its error bound."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._outputs: dict[tuple[Launch, str], Any] = {}

    def learn(self, ours: Symbol, theirs: Symbol) -> Array:
        """Fill an output of a launch from the dump, which holds a view of it."""
        launch, key = ours.source
        shape = launch.out_shapes[launch.operator.signature.outputs.index(key)]
        result = self._outputs[launch, key] = np.zeros(shape, DTYPES[ours.dtype].numpy)
        places = self.of(replace(ours, source=np.arange(result.size).reshape(shape)))
        saved = raw(np.ascontiguousarray(self.of(theirs))).reshape(-1)
        raw(result).reshape(-1)[places.reshape(-1)[: saved.size]] = saved
        return result

    def of(self, symbol: Any) -> Any:
        if isinstance(symbol, tuple):
            return tuple(map(self.of, symbol))
        if not isinstance(symbol, Symbol):
            return symbol
        values = symbol.source
        if isinstance(values, str):
            values = self._loaded(values, symbol)
        elif isinstance(values, tuple):
            if values not in self._outputs:
                derived = {(values[0], key): each for key, each in self._results(values[0]).items()}
                self._outputs = derived | self._outputs
            values = self._outputs[values]
        return functools.reduce(lambda values, move: move(values), symbol.moves, values)

    def _loaded(self, name: str, symbol: Symbol) -> Array:
        # Only the file's name counts, so a dump reads nothing outside its own folder.
        values = load_tensor(path := self._folder / Path(name).name)
        if values.dtype.name != symbol.dtype or not (symbol.moves or values.shape == symbol.shape):
            raise UsageError(
                f"{path} holds {values.dtype.name}{list(values.shape)}, which is not what dump.json says"
            )
        return values

    def call_of(self, launch: Launch) -> tuple[Call, dict[str, Value]]:
        """With the operands that are not known exactly, by name. The call holds their likeliest values."""
        named = dict(zip(launch.operator.signature.operands, self.of(launch.operands), strict=True))
        unsure = {name: each for name, each in named.items() if isinstance(each, Value)}
        named |= {name: convert(each.centre, each.dtype) for name, each in unsure.items()}
        return launch.operator.build(launch.typing, tuple(named.values())), unsure

    def _results(self, launch: Launch) -> dict[str, Any]:
        """For a step whose results the dump lacks. Any library gives a cast or a copy the same bits."""
        call, unsure = self.call_of(launch)
        bounded = {} if launch.operator.c_name == "Cast" and not unsure else _bounded(launch, call, unsure)
        results = {
            key: replace(
                stored(each, call.outputs[key].dtype).settled(), dtype=call.outputs[key].dtype, grain=None
            )
            for key, each in bounded.items()
        }
        if results.keys() != call.outputs.keys():
            target = launch.operator.target
            NumpyBackend(Setup({}, target.line, target.docs)).execute(call)
        return {key: tensor.view() for key, tensor in call.outputs.items()} | results


def _bounded(launch: Launch, call: Call, unsure: dict[str, Value]) -> dict[str, Value]:
    """The float outputs that involve arithmetic, or that copy an unsure operand."""
    truths, results = launch.operator.truths, dict[str, Any]()
    with np.errstate(all="ignore"):
        if isinstance(truths, Formula):
            results = truths.bounded(call, unsure)
        elif isinstance(truth := next(iter(truths.truth(call) or ()), None), Mapped):
            results = {next(iter(call.outputs)): _mapped(truth, unsure, call.output.dtype, truths.ulp_limits)}
        elif unsure:
            raise TypeError

    def fitted(value: Any, shape: Shape) -> Any:
        return value.reshape(shape) if value.size == math.prod(shape) else np.broadcast_to(value, shape)

    return {
        key: fitted(each, call.outputs[key].shape)
        for key, each in results.items()
        if key in call.outputs and isinstance(each, Value) and call.outputs[key].dtype in FLOATS
    }


def _mapped(truth: Mapped, unsure: dict[str, Value], dtype: str, limits: Limits | None) -> Any:
    """A library's own function has its limit in ULP. Any other is a formula, and runs on bounded values."""
    function = truth.readings[0].function
    if limits and limits is not ROUNDED and not function.slack and not unsure and dtype in FLOATS:
        centre = function.vectorised(*np.broadcast_arrays(*map(exactly_wide, truth.operands)))
        radius = (limits.of(dtype) + 0.5) * FORMATS[dtype].ulps(centre)
        return Value(centre, np.where(np.isfinite(centre), radius, 0), Arithmetic())
    lifted = Value.of(np.zeros(()), Arithmetic()).lifted
    named = zip(truth.names, truth.operands, strict=True)
    return function.vectorised(*(lifted(unsure.get(name, each)) for name, each in named))


def _judge(folder: Path, saved: _Saved, label: str, check_run: CheckRun) -> Result:
    check_run.details[MODEL_CALL] = label
    try:
        _judge_launch(_Values(folder), saved, check_run)
    except (UsageError, TypeError) as error:
        # One unreadable file must not keep the other calls from being judged.
        reason = (
            str(error)
            if isinstance(error, UsageError)
            else "no error bound is known for the steps that lead to it"
        )
        return check_run.result().model_copy(update={"verdict": "skipped", "message": reason})
    return check_run.result()


def _judge_launch(values: _Values, saved: _Saved, check_run: CheckRun) -> None:
    for pair in saved.earlier:
        values.learn(*pair)
    call, unsure = values.call_of(saved.launch)
    results = {key: tensor.view() for key, tensor in call.outputs.items()}
    results |= {ours.source[1]: values.learn(ours, theirs) for ours, theirs in saved.outputs}
    wanted = {ours.source[1] for ours, _ in saved.outputs}
    truths: dict[str, Truth] = {}
    if unsure:
        bounded = {key: each.settled() for key, each in _bounded(saved.launch, call, unsure).items()}
        truths = {
            key: Bounded("the formula's value", Estimate(each.centre, each.radii))
            for key, each in bounded.items()
        }
        if not wanted <= truths.keys():
            raise TypeError
    # An output that the dump lacks is a reading of no elements, which anything matches.
    truths |= {key: Copied((results[key].reshape(-1)[:0],)) for key in results.keys() - wanted}
    judge, check_run.tally = replace(check_run.sender.judge, truths=truths, samples=False), Tally()
    observation = Recorded.with_result(call, *results.values()).run(call)
    shapes = {ours.source[1]: theirs.shape for ours, theirs in saved.outputs if _is_packed(ours)}
    observation = replace(observation, outcome=Outcome(shapes=shapes))
    judgement = judge.judge(call, Expectation(), observation, check_run.tally)
    check_run.count(judgement)
    for fault in judgement.faults:
        failure = check_run.fail(judgement, fault)
        if not unsure and call.elements <= _LARGEST_REPRODUCER:
            failure.reproducer = Evidence(judgement, fault).reproducer(check_run.sender)
