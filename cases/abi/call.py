"""A Call: one use of an aclnn entry point, as plain data."""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import Any

import numpy as np

from cases.abi.dtypes import DTYPES, Array, convert, numeric
from cases.abi.kinds import DATA_KINDS as DATA_KINDS
from cases.abi.kinds import INPUT_KINDS, KINDS, OUTPUT_KINDS
from cases.abi.kinds import LIST_KINDS as LIST_KINDS
from cases.abi.kinds import POINTER_KINDS as POINTER_KINDS
from cases.abi.kinds import TENSOR_KINDS as TENSOR_KINDS
from cases.abi.kinds import TYPED_KINDS as TYPED_KINDS
from cases.abi.kinds import ParamKind as ParamKind
from oracles.caching import cached_property

Shape = tuple[int, ...]
Typing = tuple[str, ...]
"""A dtype for each name in `Signature.typed`."""
Operands = tuple[Any, ...]
"""A value for each name in `Signature.operands`, with arrays in place of Tensors."""
OUT_PARAMETERS = ("workspaceSize", "executor")
SEEDS = ("seed", "seedTensor")
OFFSETS = ("offset", "offsetTensor")

SUCCESS = 0
PARAM_NULLPTR = 161001
PARAM_INVALID = 161002
INNER_NULLPTR = 561103
AICPU_EXCEPTION = 507018
_SHOWN_ITEMS = 10


class NullArgument(LookupError):
    """The argument that was asked for is NULL in this call."""


@dataclass(frozen=True)
class Signature:
    """Stage 1's parameters in C order, without the trailing workspaceSize and executor."""

    api: str
    params: tuple[tuple[str, ParamKind], ...]

    @cached_property
    def kinds(self) -> dict[str, ParamKind]:
        return dict(self.params)

    @cached_property
    def _named(self) -> dict[tuple[ParamKind, ...], list[str]]:
        return {}

    def named(self, *kinds: ParamKind) -> list[str]:
        if kinds not in self._named:
            self._named[kinds] = [name for name, kind in self.params if kind in kinds]
        return self._named[kinds].copy()

    def __reduce__(self) -> tuple[Any, ...]:
        return _signature, (self.api, self.params)

    @property
    def has_input_and_output(self) -> bool:
        """The suite reads no facts for any other operator, such as a random generator."""
        return bool(self.outputs and self.inputs)

    @cached_property
    def tensors(self) -> list[str]:
        return self.named(*DATA_KINDS)

    @cached_property
    def inputs(self) -> list[str]:
        return self.named(*INPUT_KINDS)

    @cached_property
    def input_lists(self) -> list[str]:
        return self.named("list", "list_inout")

    @cached_property
    def input(self) -> str:
        """The first tensor that holds data. A condition or a seed only selects."""
        selecting = ("condition", *SEEDS, *OFFSETS)
        return next((name for name in self.inputs if name not in selecting), self.inputs[0])

    @cached_property
    def typed_operands(self) -> list[str]:
        """The tensors and scalars that go in."""
        return [name for name in self.operands if self.kinds[name] in TYPED_KINDS]

    @cached_property
    def outputs(self) -> list[str]:
        return self.named(*OUTPUT_KINDS)

    @cached_property
    def output(self) -> str:
        """The main one. State that is updated beside a result, as a running mean is, does not count."""
        is_in_place = self.inputs and self.input in self.outputs
        return self.input if is_in_place else (self.named("out") or self.outputs)[0]

    @cached_property
    def operands(self) -> list[str]:
        """The parameters that decide the result: all but the outputs and their dtype."""
        return [name for name, kind in self.params if kind not in ("out", "list_out", "dtype")]

    @cached_property
    def typed(self) -> tuple[str, ...]:
        """The parameters that have a dtype: the first input, the first output, and then the others."""
        first = self.input, self.output
        return (*first, *(name for name in self.named(*TYPED_KINDS) if name not in first))

    @property
    def in_place(self) -> bool:
        return KINDS[self.kinds[self.output]].reads


# A backend's child process then works out each signature's properties once.
@cache
def _signature(api: str, params: tuple[tuple[str, ParamKind], ...]) -> Signature:
    return Signature(api, params)


def stream_of(call: Call) -> tuple[int, int]:
    """The seed and the offset of a random operator's call. An offset may come in two parts."""

    def number(name: str) -> int:
        value = call.args.get(name) or 0
        if isinstance(value, int):
            return value
        return sum(map(int, value.view().flat)) if DTYPES[value.dtype].is_whole else 0

    return sum(map(number, SEEDS)), sum(map(number, OFFSETS))


def is_named(api: str, operators: str) -> bool:
    """`operators` holds C names without aclnn, or *. A name covers its in-place form, and =Name does not.

    Foreach* stands for every name that starts so.
    """
    name = api.removeprefix("aclnn")
    group = "Foreach*" if name.startswith("Foreach") else "*"
    return not {"*", group, f"={name}", name, name.removeprefix("Inplace")}.isdisjoint(operators.split())


@lru_cache(maxsize=4096)
def dense_strides(shape: Shape) -> Shape:
    return tuple(math.prod(max(size, 1) for size in shape[axis + 1 :]) for axis in range(len(shape)))


def _swapped(sizes: Shape) -> Shape:
    return (*sizes[:-2], *sizes[-2:][::-1])


def tile_shape(shape: Shape, itemsize: int) -> Shape:
    """FRACTAL_NZ cuts a matrix into tiles of 16 rows, and stores each column of tiles in one piece."""
    width = 2 if itemsize > 2 else 32 // itemsize  # wider elements are words of 4-bit values
    return (*shape[:-2], -(-shape[-1] // width), -(-shape[-2] // 16), 16, width)


@dataclass(frozen=True, eq=False)
class Tensor:
    """A view into a flat storage. Strides and offset count elements."""

    dtype: str
    shape: Shape
    strides: Shape
    offset: int
    storage: Array
    format: str = "ND"
    tiled: bool = False
    """An input whose storage is the tiles of FRACTAL_NZ. Its strides only say whether it is transposed."""

    @cached_property
    def size(self) -> int:
        return math.prod(self.shape)

    @cached_property
    def is_dense(self) -> bool:
        return self.offset == 0 and self.strides == dense_strides(self.shape)

    @property
    def is_transposed(self) -> bool:
        """It would be dense with its last two axes swapped, and is not as it stands."""
        return not (self.is_dense or self.offset) and _swapped(self.strides) == dense_strides(
            _swapped(self.shape)
        )

    @property
    def shape_in_memory(self) -> Shape:
        return _swapped(self.shape) if self.is_transposed else self.shape

    @property
    def storage_shape(self) -> Shape:
        """As the vendor's samples pass it where the view is the whole storage, else as torch_npu does."""
        if self.tiled:
            return tile_shape(self.shape_in_memory, self.storage.itemsize)
        return self.shape if self.is_dense and self.size == self.storage.size else (self.storage.size,)

    def view(self, storage: Array | None = None) -> Array:
        """The tensor's elements in `storage`, by default its own. Only those of tiles are a copy."""
        storage = self.storage if storage is None else storage
        if not self.size:
            return np.empty(self.shape, storage.dtype)
        if self.tiled:
            *batch, rows, columns = self.shape_in_memory
            tiles = np.moveaxis(storage.reshape(self.storage_shape), -4, -2)
            matrices = tiles.reshape(*batch, 16 * tiles.shape[-4], -1)[..., :rows, :columns]
            return matrices.swapaxes(-1, -2) if self.is_transposed else matrices
        if self.is_dense:
            return storage[: self.size].reshape(self.shape)
        width = storage.itemsize
        strides = [stride * width for stride in self.strides]
        return np.ndarray(self.shape, storage.dtype, storage.view(np.uint8), self.offset * width, strides)

    def copy(self) -> Tensor:
        twin = object.__new__(Tensor)  # every call makes copies, and these keep the cached properties
        twin.__dict__.update(self.__dict__, storage=self.storage.copy())
        return twin

    def position(self, index: int) -> int:
        """Where in the storage the view's `index`th element lies."""
        coordinates = np.unravel_index(index, self.shape) if self.shape else ()
        return self.offset + sum(int(k) * stride for k, stride in zip(coordinates, self.strides, strict=True))

    def __str__(self) -> str:
        layout = "" if self.is_dense else f" strides {list(self.strides)} offset {self.offset}"
        return f"{self.dtype}{list(self.shape)}{layout}{'' if self.format == 'ND' else ' ' + self.format}"

    def __reduce__(self) -> tuple[Any, ...]:
        # As bytes, every dtype (bfloat16 too) can travel outside the pickle stream.
        return _tensor_from_bytes, (
            self.dtype,
            self.shape,
            self.strides,
            self.offset,
            self.storage.view(np.uint8),
            self.format,
            self.tiled,
        )


def _tensor_from_bytes(
    dtype: str, shape: Shape, strides: Shape, offset: int, data: Array, format: str, tiled: bool
) -> Tensor:
    return Tensor(dtype, shape, strides, offset, data.view(DTYPES[dtype].numpy), format, tiled)


@dataclass(frozen=True)
class Scalar:
    """An aclScalar. Its value is one that the dtype holds."""

    dtype: str
    value: bool | int | float | complex

    @staticmethod
    def of(dtype: str, value: Any) -> Scalar:
        """With the value cast to the dtype."""
        if dtype == "complex32":
            return Scalar(dtype, numeric(convert(value, dtype), dtype).item())
        return Scalar(dtype, convert(value, dtype).item())

    @property
    def array(self) -> Array:
        """The value as an array of rank 0, whose bytes are what aclCreateScalar takes."""
        if self.dtype == "complex32":
            return convert(self.value, self.dtype)
        return np.array(self.value, DTYPES[self.dtype].numpy)

    def __str__(self) -> str:
        return f"{self.dtype}({self.value})"


class _Present(dict[str, Any]):
    """A NULL tensor is not among the keys, and gives None when it is asked for by name."""

    def __init__(self, tensors: Mapping[str, Tensor], names: Iterable[str]) -> None:
        super().__init__(tensors)
        self._names = names

    def __missing__(self, name: str) -> None:
        if name not in self._names:
            raise KeyError(name)


def _each(arguments: Iterable[Any], change: Callable[[Any], Any]) -> tuple[Any, ...]:
    """Each argument changed, and each item of a list or an array."""
    return tuple(
        [tuple(map(change, each)) if isinstance(each, tuple) else change(each) for each in arguments]
    )


def _descriptor(value: Any) -> Any:
    if isinstance(value, Tensor):
        return value.dtype, value.shape, value.format, value.is_dense, value.strides, value.tiled
    return value


def _outline(value: Any) -> Any:
    if isinstance(value, Tensor):
        return value.dtype, len(value.shape), not value.size, value.format, value.is_dense, value.tiled
    if isinstance(value, Scalar):
        return value.dtype
    return value if isinstance(value, str) else value is None


@dataclass(frozen=True, eq=False)
class Call:
    signature: Signature
    args: Mapping[str, Any]
    """By C name: a Tensor, a Scalar, a dtype name, a text, a number or a bool. A list is a tuple of these.

    None is NULL. Two arguments that are one Tensor object share their memory.
    """
    null_outputs: tuple[str, ...] = ()
    """Which of OUT_PARAMETERS are passed as NULL."""
    stage1_only: bool = False

    @property
    def api(self) -> str:
        return self.signature.api

    def __getitem__(self, name: str) -> Any:
        if self.args[name] is None:
            raise NullArgument(name)
        return self.args[name]

    def tensors_of(self, name: str) -> tuple[Tensor, ...]:
        """A tensor parameter as a list of one, or a list's items."""
        value = self[name]
        return value if isinstance(value, tuple) else (value,)

    def _first(self, name: str) -> Tensor:
        for tensor in self.tensors_of(name):
            return tensor
        raise NullArgument(name)

    @cached_property
    def input(self) -> Tensor:
        return self._first(self.signature.input)

    @cached_property
    def output(self) -> Tensor:
        return self._first(self.signature.output)

    def _keyed(self, names: Iterable[str]) -> dict[str, Tensor]:
        found = {}
        for name in names:
            if isinstance(value := self.args[name], Tensor):
                found[name] = value
            elif value:
                found |= {f"{name}[{index}]": item for index, item in enumerate(value)}
        return found

    @cached_property
    def tensors(self) -> dict[str, Tensor]:
        """Every tensor. A list's items have keys such as "tensors[2]"."""
        return self._keyed(self.signature.tensors)

    @cached_property
    def inputs(self) -> dict[str, Tensor]:
        return _Present(self._keyed(self.signature.inputs), self.signature.inputs)

    @cached_property
    def outputs(self) -> dict[str, Tensor]:
        return _Present(self._keyed(self.signature.outputs), self.signature.outputs)

    @cached_property
    def owners(self) -> dict[str, str]:
        """For each key of `tensors`, the first key that names the same tensor."""
        first: dict[int, str] = {}
        return {key: first.setdefault(id(tensor), key) for key, tensor in self.tensors.items()}

    @property
    def attributes(self) -> dict[str, Any]:
        return {name: self.args[name] for name, kind in self.signature.params if kind not in DATA_KINDS}

    def dtype_of(self, name: str) -> str:
        """Of a tensor, a scalar or a list's first item; empty where there is none."""
        value = self.args[name]
        first = value[0] if isinstance(value, tuple) and value else value
        return first.dtype if first else ""

    @cached_property
    def dtypes(self) -> tuple[str, str]:
        """The first input's and the first output's dtype; empty for a NULL tensor."""
        return self.dtype_of(self.signature.input), self.dtype_of(self.signature.output)

    @property
    def typing(self) -> Typing:
        return tuple(map(self.dtype_of, self.signature.typed))

    @cached_property
    def operands(self) -> Operands:
        """A tensor that is passed twice gives the same array twice."""
        views = {id(tensor): tensor.view() for tensor in self.inputs.values()}
        values = map(self.args.__getitem__, self.signature.operands)
        return _each(values, lambda value: views.get(id(value), value))

    @property
    def descriptors(self) -> Hashable:
        """All that stage 1 can see of the call, but for the offset of a view."""
        return self.null_outputs, _each(map(self.args.__getitem__, self.signature.kinds), _descriptor)

    @property
    def outline(self) -> Hashable:
        """The NULLs, dtypes, ranks and formats, and which tensors are empty or dense. No sizes or values."""
        return self.null_outputs, _each(map(self.args.__getitem__, self.signature.kinds), _outline)

    @cached_property
    def elements(self) -> int:
        return sum(tensor.storage.size for tensor in self.tensors.values())

    def with_args(self, /, **changes: Any) -> Call:
        return Call(self.signature, {**self.args, **changes}, self.null_outputs, self.stage1_only)

    def with_tensors(self, changes: Mapping[str, Tensor]) -> Call:
        """`changes` has the keys of `tensors`."""
        args: dict[str, Any] = {name: changes[name] for name in self.args if name in changes}
        for name in self.signature.named(*LIST_KINDS):
            if items := self.args[name]:
                args[name] = tuple(changes.get(f"{name}[{k}]", item) for k, item in enumerate(items))
        return self.with_args(**args)

    def with_private_storages(self) -> Call:
        copies: dict[str, Tensor] = {}
        for key, owner in self.owners.items():
            copies[key] = self.tensors[key].copy() if key == owner else copies[owner]
        return self.with_tensors(copies)

    def __str__(self) -> str:
        def shown(name: str) -> str:
            value = self.args.get(name)
            if self.owners.get(name, name) != name:
                return self.owners[name]
            if isinstance(value, tuple):
                more = f", and {len(value) - _SHOWN_ITEMS} more" if len(value) > _SHOWN_ITEMS else ""
                return f"[{', '.join(map(str, value[:_SHOWN_ITEMS]))}{more}]"
            if value is None:
                return "NULL"
            return repr(value) if self.signature.kinds[name] == "string" else str(value)

        names = (*self.signature.kinds, *self.null_outputs)
        return f"{self.api}({', '.join(f'{name}={shown(name)}' for name in names)})"
