"""Runs an --operators file, and reports a mistake in it with its line and cause."""

from __future__ import annotations

import contextlib
import functools
import hashlib
import sys
import traceback
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import mpmath
import numpy as np

from cases.abi.call import Call
from cases.declaring.operator import Operator
from cases.errors import UsageError, full_width_hint
from cases.inputs.randomness import Stream
from cases.user_files import read_text
from conformance.authoring.declarations import DECLARED, Declaration
from conformance.authoring.parts import results_of
from conformance.authoring.records import record_of
from oracles.functions import OracleError
from reports.schema.records import OperatorsFile


class Declared(NamedTuple):
    record: Operator
    numpy: Callable[..., Any] | None
    """The user's own implementation for the default backend. It takes a list of the operands."""


def read_operators(path: Path) -> OperatorsFile:
    text = read_text(path, 2**20)
    file = OperatorsFile(
        name=str(path.absolute()), digest=hashlib.sha256(text.encode()).hexdigest(), text=text
    )
    load(file)
    return file


def _located(error: BaseException, file: OperatorsFile, line: int | None) -> str:
    lines = [
        frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == file.name
    ]
    cause = str(error) if isinstance(error, UsageError) else f"{type(error).__name__}: {error}"
    if isinstance(error, SyntaxError) and error.filename == file.name:
        lines, cause = [error.lineno], error.msg + full_width_hint(error.text or "")
    line, cause = lines[-1] if lines else line, " ".join(cause.splitlines())
    return f"{file.name}{f', line {line}' if line else ''}: {cause}"


@contextlib.contextmanager
def _explained(file: OperatorsFile, line: int | None = None) -> Iterator[None]:
    try:
        yield
    except OracleError as error:
        raise UsageError(str(error)) from None
    except (Exception, SystemExit) as error:
        raise UsageError(_located(error, file, line)) from None


def _means_no_value(error: Exception, function: Callable[..., Any], operands: Sequence[Any]) -> bool:
    """As at a pole, or at Inf or NaN. A pole is one point, so an error beside it too is a mistake."""
    if not isinstance(error, ArithmeticError | ValueError):
        return False
    in_mpmath = "mpmath" in Path(traceback.extract_tb(error.__traceback__)[-1].filename).parts
    is_beyond_mpmath = in_mpmath and (isinstance(error, OverflowError) or "converge" in str(error))
    if is_beyond_mpmath or not all(map(mpmath.isfinite, operands)):
        return True
    try:
        with mpmath.workprec(1200):  # enough for a small step beside the largest float64
            function(*(x + k * mpmath.ldexp(min(abs(x), 1) or 1, -60) for k, x in enumerate(operands, 1)))
    except Exception:
        return False
    return True


def _guarded(
    file: OperatorsFile, declaration: Declaration, function: Callable[..., Any]
) -> Callable[..., Any]:
    @functools.wraps(function)
    def call(*operands: Any) -> Any:
        try:
            if (result := function(*operands)) is None and declaration.is_elementwise:
                raise TypeError("the function must return its result, and returned None")
            return result
        except OracleError:
            raise
        except Exception as error:
            is_scalar = declaration.is_elementwise and not isinstance(operands[0], np.ndarray | list | tuple)
            if is_scalar and _means_no_value(error, function, operands):
                raise ZeroDivisionError from error
            raise OracleError(_located(error, file, declaration.line)) from error

    return call


@functools.cache
def load(file: OperatorsFile) -> dict[str, Declared]:
    """By entry point. Every worker runs the file's text, so none needs the file itself."""
    path, declarations = Path(file.name), list[Declaration]()
    token = DECLARED.set(declarations)
    sys.path.append(str(path.parent))
    try:
        with _explained(file):
            exec(
                compile(file.text, file.name, "exec", dont_inherit=True),
                {"__name__": path.stem, "__file__": file.name},
            )
    finally:
        DECLARED.reset(token)
        sys.path.remove(str(path.parent))
    if not declarations:
        raise UsageError(f"{path} declares no operator; use @operator or @elementwise_operator")
    found: dict[str, Declared] = {}
    for declaration in declarations:
        guard = functools.partial(_guarded, file, declaration)
        with _explained(file, declaration.line):
            record = record_of(declaration, path, guard)
            if record.api in found:
                raise UsageError(f"{record.api} is declared twice")
            numpy = declaration.options["numpy"]
            kernel = numpy and guard(functools.partial(results_of, record.signature, numpy))
            found[record.api] = Declared(record, kernel)
            _try_out(found[record.api], declaration)
    return found


def _try_out(declared: Declared, declaration: Declaration) -> None:
    """So that most mistakes show before a card is opened."""
    from conformance.authoring.numpy_forms import reference_results, results_in_numpy

    record = declared.record
    call = record.plain_call(record.declared_typings[0])
    if not (expectation := record.expectation(call)).valid:
        raise UsageError(f"even the simplest call, {call}, is not valid: {expectation.reason}")
    for each in (call, *(() if declaration.is_elementwise else _small_calls(record))):
        if record.expectation(each).valid:
            reference_results(record, each)
            results_in_numpy(declared, each, *each.operands)


def _small_calls(record: Operator) -> Iterator[Call]:
    """With sizes that differ, each value of an attribute, and each optional input absent."""
    typing, stream = record.declared_typings[0], Stream("load")
    for rank in record.ranks[:3]:
        shape = (2, 2, 2, 2, 2, 3, 4, 6)[8 - rank :]
        yield record.build(typing, record.inputs.draw(typing, shape, stream, stream))
    yield from (record.build(typing, each) for each in record.inputs.edge_problems(typing, shape, stream))
    call = record.plain_call(typing)
    yield from (call.with_args(**{name: None}) for name in record.optional_names)
