"""The shapes that a kernel accepts and gives, written as in "*rows n, n -> *rows n, *rows 1".

A word is a size's name or a number. One word of a shape may start with * for a run of axes, or with # for
a run that broadcasts. The records' engine has a matcher too. This one stands apart, so each checks the other.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from cases.abi.call import Call, Shape
from conformance.backends.numpy.kernel import common_shape, require


def sizes_of(patterns: str, *tensors: Any) -> dict[str, Any]:
    """The size or the run for each name. Each tensor has a pattern, and a NULL one is passed over."""
    sizes: dict[str, Any] = {}
    for pattern, tensor in zip(patterns.split(","), tensors, strict=True):
        if tensor is not None:
            _match(pattern.split(), tensor.shape, sizes)
    return sizes


def _match(words: list[str], shape: Shape, sizes: dict[str, Any]) -> None:
    spare = len(shape) - sum(word[0] not in "*#" for word in words)
    require(spare == 0 or (spare > 0 and len(shape) - spare < len(words)), "a tensor has the wrong rank")
    for word in words:
        name = word.lstrip("*#")
        own: Any = shape[:spare] if word != name else shape[0]
        shape = shape[spare if word != name else 1 :]
        if word[0] == "#":
            sizes[name] = common_shape(sizes.get(name, ()), own)
        else:
            wanted = int(name) if name.isdigit() else sizes.setdefault(name, own)
            require(own == wanted, f"the size {name} does not fit")


def shaped(text: str, allows: Callable[..., object] = lambda call: True) -> Callable[..., Sequence[Shape]]:
    """For `Kernel.shapes`. `allows` takes the call, and says whether its other arguments are legal."""
    inputs, outputs = text.split("->")

    def shapes(call: Call, *operands: Any) -> list[Shape]:
        sizes = sizes_of(inputs, *(call.args[name] for name in call.signature.inputs))
        require(allows(call), "an argument is out of range")
        parts = [[sizes.get(word.lstrip("*#"), word) for word in each.split()] for each in outputs.split(",")]
        return [tuple(int(size) for part in shape for size in np.ravel(part)) for shape in parts]

    return shapes
