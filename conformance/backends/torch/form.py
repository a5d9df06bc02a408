"""How an entry point is written in torch, and which calls cannot be. Needs no torch itself."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from cases.abi.call import Call, Scalar, Tensor, dense_strides
from cases.abi.dtypes import FORMAT_OF_RANK
from cases.abi.kinds import LIST_KINDS
from cases.messages import msg, phrase

NULL = "NULL arguments"
FORMAT = "a chosen format"
_STAGE_1 = "a call that stops after stage 1, such as one with a wrong out shape"
_SCALAR = "the dtype of a scalar, which torch takes as a Python number"
FRESH_OUT = "the shape, dtype and guards of an output that torch allocates itself"
LIMITS = (NULL, FORMAT, _STAGE_1, _SCALAR, FRESH_OUT)
ASCEND_950 = 260  # its number in torch_npu


def has_natural_formats(call: Call) -> bool:
    """Those that torch_npu gives its tensors, by their rank alone."""
    return all(each.format == FORMAT_OF_RANK.get(len(each.shape), "ND") for each in call.tensors.values())


def _untiling(tensor: Tensor) -> str:
    """torch's own kernels have no FRACTAL_NZ, so they get the matrices that the tiles hold."""
    shape, (rows, columns) = tensor.storage_shape, tensor.shape_in_memory[-2:]
    whole = f".as_strided({shape}, {dense_strides(shape)}).movedim(-4, -2).flatten(-2).flatten(-3, -2)"
    return f"{whole}[..., :{rows}, :{columns}]{'.mT' if tensor.is_transposed else ''}"


def _nothing(call: Call) -> str:
    return ""


@dataclass(frozen=True)
class TorchForm:
    expression: str | Callable[[Call], str]
    """Python, in which {0} is the first operand, {all} stands for every operand, {out} for the output or
    outputs, and {dtype} for the dtype argument.

    Without {out}, a form that is not in place returns its result or results.
    """
    unless: Callable[[Call], str] = _nothing
    """What about a call torch cannot express, or has another meaning for."""
    reaches_aclnn: bool = True
    """False where torch_npu never calls the entry point: it uses other operators, or the CPU."""
    optional: tuple[int, ...] = ()
    """The positions of operands that may be None, besides those whose name ends in Optional."""
    nullable: tuple[str, ...] = ()
    """The names of further tensors that may be None, such as the outputs that a mask selects."""
    packed: bool = False
    """The sizes of its results depend on the data, so each may fill only the start of its output."""
    lowest_soc: int = 0
    """On a chip with a lower number of torch_npu's, it runs a graph operator instead."""
    unless_on_npu: Callable[[Call], str] = _nothing
    unless_off_npu: Callable[[Call], str] = _nothing
    switches: Callable[[Call], str] = _nothing
    """A line of Python that sets what torch_npu derives an argument from."""
    on_npu: TorchForm | None = None
    """For an operator that torch lacks: torch_npu's own function. This form then builds it from others."""

    def _expression(self, call: Call) -> str:
        return self.expression if isinstance(self.expression, str) else self.expression(call)

    def returns_result(self, call: Call) -> bool:
        return "{out}" not in self._expression(call) and not call.signature.in_place

    def source(self, call: Call) -> str:
        """The expression for one call, with its tensors in the dict `view`."""

        def written(name: str) -> str:
            value, kind = call.args[name], call.signature.kinds[name]
            if value and kind in LIST_KINDS:
                return "[" + ", ".join(f"view['{name}[{index}]']" for index in range(len(value))) + "]"
            if name in call.tensors:
                return f"view[{name!r}]{_untiling(value) if value.tiled else ''}"
            return f"torch.{value}" if kind == "dtype" else _literal(value)

        outputs = [written(name) for name in call.signature.outputs]
        dtype = "".join(map(written, call.signature.named("dtype"))) or "None"
        out = outputs[0] if len(outputs) == 1 else f"({', '.join(outputs)})"
        operands = list(map(written, call.signature.operands))
        source = self._expression(call).format(*operands, all=", ".join(operands), out=out, dtype=dtype)
        present = [k for k, name in enumerate(call.signature.outputs) if call.args[name] is not None]
        if len(present) < len(outputs) and self.returns_result(call):
            return f"(lambda results: [results[k] for k in {present}])({source})"
        return source

    def obstacle(self, call: Call, on_npu: bool) -> str:
        """What keeps torch from making this call; empty if nothing does."""
        if on_npu and not self.reaches_aclnn:
            return never_called(call.api)
        optional = {call.signature.operands[position] for position in self.optional}
        optional |= {name for name in call.args if name.endswith("Optional")} | {*self.nullable}
        scalars = [value for value in call.args.values() if isinstance(value, Scalar)]
        formats = {each.format for each in call.tensors.values() if on_npu or not each.tiled}
        if call.null_outputs or any(
            value is None and name not in optional for name, value in call.args.items()
        ):
            reason = NULL
        elif formats - {"ND"} and not has_natural_formats(call):
            reason = FORMAT
        elif call.stage1_only:
            reason = _STAGE_1
        elif any(call[name] != call.output.dtype for name in call.signature.named("dtype")):
            reason = FRESH_OUT
        elif any(each.dtype == "uint64" and each.value.real >= 2**63 for each in scalars):
            reason = _SCALAR
        else:
            reason = self.unless(call) or (self.unless_on_npu if on_npu else self.unless_off_npu)(call)
        return reason and msg("torch cannot express {reason}", reason=phrase(reason))


def never_called(api: str) -> str:
    return msg(
        "torch_npu cannot express {api}: it builds the result from other operators or on the CPU", api=api
    )


def _literal(value: object) -> str:
    """repr would give nan and inf as bare names, and lose the sign of a complex number's zero."""
    if isinstance(value, Scalar):
        return _literal(value.value)
    if isinstance(value, tuple):
        return "(" + ", ".join(map(_literal, value)) + (",)" if len(value) == 1 else ")")
    if isinstance(value, complex):
        return f"complex({_literal(value.real)}, {_literal(value.imag)})"
    if isinstance(value, float) and not math.isfinite(value):
        return f"float('{value}')"
    return f"({value!a})" if ascii(value).startswith("-") else ascii(value)


def aten(name: str, out: str = "", **options: Any) -> TorchForm:
    """torch.ops.aten.name, with the entry point's operands in order. `out` is its keyword for the output."""
    arguments = f"{{all}}, {out}={{out}}" if out else "{all}"
    return TorchForm(f"torch.ops.aten.{name}({arguments})", **options)


def with_in_place(name: str, function: str, arguments: str = "", **options: Any) -> dict[str, TorchForm]:
    """torch.function(x, arguments, out=out) for aclnn + name, and x.function_(arguments) in place."""
    operands = f"{{0}}, {arguments}" if arguments else "{0}"
    return {
        name: TorchForm(f"torch.{function}({operands}, out={{out}})", **options),
        f"Inplace{name}": TorchForm(f"{{0}}.{function}_({arguments})", **options),
    }
