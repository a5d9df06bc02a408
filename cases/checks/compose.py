"""Draws whole Calls from a Chooser: valid ones, and ones with something wrong."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import replace

from cases.abi.call import OUT_PARAMETERS, POINTER_KINDS, Call, ParamKind, Shape
from cases.abi.dtypes import ACL_FORMATS, DTYPES, UNDEFINED
from cases.declaring.operator import Operator
from cases.inputs import boundaries
from cases.inputs.layouts import Layout, draw_layout
from cases.inputs.randomness import Chooser
from cases.inputs.replacing import with_tensor

_SPOILED_KINDS: tuple[ParamKind, ...] = ("dtype", "ints", "int", "int32", "int8", "uint64", "bool")
_NOTABLE_SIZES = boundaries.around([8, 16, 32, 48, 64, 128, 256, 512, 1024, 2048, 4096])


def draw_shape(operator: Operator, choose: Chooser, most: int) -> Shape:
    """A non-empty shape of at most `most` elements."""
    rank = choose.pick([*operator.ranks, *(rank for rank in (1, 1, 2, 2, 3) if rank in operator.ranks)])
    shape: list[int] = []
    for _ in range(rank):
        room = min(most // math.prod(shape), 20000)
        size = (
            choose.pick(_NOTABLE_SIZES)
            if choose.integer(0, 3) == 3
            else choose.integer(1, 5 if rank > 3 else 40)
        )
        shape.append(min(size, room))
    turn = choose.integer(0, max(rank - 1, 0))
    return (*shape[turn:], *shape[:turn])


def draw_layouts(operator: Operator, choose: Chooser, rank: int) -> tuple[list[Layout], Layout]:
    """One for each input, and one for the outputs."""
    inputs = len(operator.signature.named("in", "inout")) + 2 * len(operator.signature.input_lists)
    return [draw_layout(choose, rank, may_broadcast=True) for _ in range(inputs)], draw_layout(
        choose, rank, may_broadcast=False
    )


def spoil(operator: Operator, call: Call, choose: Chooser) -> Call:
    """Change one thing about a call. The operator's rules then say what it should return."""
    if any(value is None for value in call.args.values()):
        return call
    changes = [_null, _dtype, _dtype, _shape, _format, _rank]
    if call.signature.named(*_SPOILED_KINDS):
        changes += [_attribute] * 3
    return choose.pick(changes)(operator, call, choose)


def _null(operator: Operator, call: Call, choose: Chooser) -> Call:
    name = choose.pick([*call.signature.named(*POINTER_KINDS), *OUT_PARAMETERS])
    return replace(call, null_outputs=(name,)) if name in OUT_PARAMETERS else call.with_args(**{name: None})


def _dtype(operator: Operator, call: Call, choose: Chooser) -> Call:
    key, dtype = choose.pick(list(call.tensors)), choose.pick(list(DTYPES))
    # Values that are harmless in one dtype may not be in another, so the other tensors get new ones too.
    for other, tensor in call.tensors.items():
        if other == key or (other in call.inputs and not operator.deep):
            call = with_tensor(call, other, dtype if other == key else tensor.dtype, tensor.shape)
    return call.with_args(**dict.fromkeys(call.signature.named("dtype"), call.dtypes[1] or dtype))


def _shape(operator: Operator, call: Call, choose: Chooser) -> Call:
    key = choose.pick(list(call.tensors))
    shape = call.tensors[key].shape
    axis = choose.integer(0, len(shape))
    sizes = (
        [(), (0,), (1,), (2,), (shape[axis] + 1,), (1, shape[axis])] if axis < len(shape) else [(1,), (2,)]
    )
    return with_tensor(
        call, key, call.tensors[key].dtype, (*shape[:axis], *choose.pick(sizes), *shape[axis + 1 :])
    )


def _format(operator: Operator, call: Call, choose: Chooser) -> Call:
    names = choose.pick([list(call.tensors), *([name] for name in call.tensors)])
    format = choose.pick(list(ACL_FORMATS))
    return call.with_tensors({key: replace(call.tensors[key], format=format) for key in names})


def _rank(operator: Operator, call: Call, choose: Chooser) -> Call:
    rank = choose.integer(0, 9)
    typing = tuple(dtype or call.dtypes[0] for dtype in call.typing)
    return operator.plain_call(typing, ((1,) * rank + call.input.shape)[::-1][:rank][::-1])


def _attribute(operator: Operator, call: Call, choose: Chooser) -> Call:
    name = choose.pick(call.signature.named(*_SPOILED_KINDS))
    value, kind = call[name], call.signature.kinds[name]
    if kind == "dtype":
        return call.with_args(**{name: choose.pick([*DTYPES, UNDEFINED])})
    if kind == "ints" and choose.integer(0, 5) == 5:
        return call.with_args(**{name: (*value, 0, 0)[: choose.integer(0, len(value) + 2)]})
    reach = min(max(call.input.shape, default=0), 8) + 1
    changed: dict[str, Callable[[], object]] = {
        "ints": lambda: tuple(
            choose.integer(-reach, reach) if choose.integer(0, 2) == 2 else item for item in value
        ),
        "int": lambda: choose.integer(-10, 10),
        "int32": lambda: choose.integer(-2, 4),
        "int8": lambda: choose.integer(-1, 5),
        "uint64": lambda: choose.integer(0, 10),
        "bool": lambda: not value,
    }
    call = call.with_args(**{name: changed[kind]()})
    return (
        call if choose.integer(0, 3) == 3 or "" in call.typing else operator.build(call.typing, call.operands)
    )
