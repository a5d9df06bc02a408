"""The operators that take indices."""

from __future__ import annotations

import numpy as np

from cases.abi.call import Call
from conformance.backends.torch.form import ASCEND_950, TorchForm, aten, with_in_place
from conformance.backends.torch.forms.building import composed

_REDUCTIONS = {1: ", reduce='add'", 2: ", reduce='multiply'"}
_OUTSIDE = "an index out of range, which only aclnn skips"
_TUPLES = "tuple({1}.long().unbind(-1))"
# From the rows `b` and the starts `k`, the places along the axis, which is moved behind the batch.
_WRITTEN_AT = (
    "(lambda x, b, k, new, axis: x.movedim(axis, 1).index_put_("
    "(b[:, None], k[:, None] + torch.arange(new.shape[axis], device=x.device)), new.movedim(axis, 1)))"
)
_ROWS = "torch.arange({1}.numel(), device={1}.device)"


def _scatter(start: str) -> TorchForm:
    return TorchForm(lambda call: start + _REDUCTIONS.get(call["reduce"], "") + ")")


def _subscripted(expression: str) -> TorchForm:
    """torch_npu sends an empty tensor in place of None."""

    def written(call: Call) -> str:
        sizes = {bool(item.size) for item in call["indices"]}
        return expression.replace(
            "{1}", "[k if k.numel() else None for k in {1}]" if len(sizes) > 1 else "{1}"
        )

    return TorchForm(written)


def _is_outside(call: Call) -> str:
    """On a GPU, torch would stop the device."""
    end, index = (call.input.shape or (1,))[call["dim"]], call["index"].view()
    return _OUTSIDE if np.any((index < -end) | (index >= end)) else ""


def _gather_batches(call: Call) -> str:
    batch, axis = call["batchDims"], call["dim"] % max(len(call.input.shape), 1)
    rows = f"{{0}}.reshape({{0}}.shape[:{batch}].numel(), *{{0}}.shape[{batch}:])"
    pairs = f"zip({rows}, {{2}}.reshape(len({rows}), -1))"
    return f"torch.stack([x.index_select({axis - batch}, k) for x, k in {pairs}])"


def _tf_add(call: Call) -> str:
    is_by_rows = call["updates"].shape == (*call["indices"].shape, *call.input.shape[1:])
    return f"{{0}}.index_put_({'({1}.long(),)' if is_by_rows else _TUPLES}, {{2}}, True)"


def _by_rows(reduction: str, updates: str = "{2}") -> TorchForm:
    return composed(
        f"{{0}}.index_reduce_(0, {{1}}.reshape(-1), {updates}.reshape(-1, *{{0}}.shape[1:]), '{reduction}')"
    )


def _update(call: Call) -> str:
    places = "*{1}.long().T" if len(call["indices"].shape) == 2 else _ROWS + ", {1}.long().reshape(-1)"
    return _WRITTEN_AT + f"({{0}}, {places}, {{2}}, {{3}})"


def _bag(call: Call) -> str:
    """On a CPU, a sum leaves out the bag of each index."""
    mode = call["mode"] if call["mode"] in (0, 1) else 2
    owners = "(torch.searchsorted({2}, " + _ROWS + ", right=True) - 1).to(size.dtype)"
    return (
        f"(lambda y, bag, size, best: (y, bag if bag.numel() else {owners}, size[: len(y)], best[: len(y)]))"
        f"(*torch.ops.aten._embedding_bag({{0}}, {{1}}, {{2}}, {{3}}, {mode}, {{5}}, {{6}}, {{7}}, {{8}}))"
    )


def _table_gradient(call: Call) -> str:
    padding = call["paddingIdx"] if call["paddingIdx"] < 2**63 else -1
    return f"torch.ops.aten.embedding_dense_backward({{0}}, {{1}}, {{2}}, {padding}, {{4}})"


_INDEX_LIST = "{1}, torch.tensor({2}, dtype=torch.int64, device={0}.device), {3}"
_ADDED = "torch.index_add({0}, {1}, {2}, {3}, alpha={4}, out={out})"
FORMS = {
    # Only aclnn takes a negative index.
    "Gather": composed(
        "torch.gather({0}, {1}, {2} % max(torch.atleast_1d({0}).shape[{1}], 1), out={out})",
        "torch.gather({all}, out={out})",
    ),
    "GatherV2": composed("{0}.index_select({1}, {2}.reshape(-1))"),
    "GatherV3": composed(_gather_batches, "torch.ops.npu.npu_gather_sparse_index({0}, {2})"),
    "GatherNd": composed("{0}[" + _TUPLES + "]"),
    "IndexSelect": TorchForm("torch.index_select({all}, out={out})"),
    "Take": TorchForm("torch.take({all}, out={out})"),
    "Index": _subscripted("torch.ops.aten.index({0}, {1})"),
    "Flip": aten("flip"),
    "Nonzero": TorchForm("torch.nonzero({0})", packed=True),
    "NonzeroV2": TorchForm("torch.nonzero({0}).T", reaches_aclnn=False, packed=True),
    "Scatter ScatterValue": _scatter("torch.scatter({0}, {1}, {2}, {3}, out={out}"),
    "InplaceScatter InplaceScatterValue": _scatter("{0}.scatter_({1}, {2}, {3}"),
    "ScatterAdd": TorchForm("torch.scatter_add({all}, out={out})", on_npu=aten("scatter_add")),
    "InplacePut": aten("put_"),
    "IndexPutImpl": _subscripted("torch.ops.aten._index_put_impl_({0}, {1}, {2}, {3}, {4})"),
    "InplaceMaskedScatter": TorchForm("{0}.masked_scatter_({1}.bool(), {2})"),
    "IndexAdd": TorchForm(_ADDED),
    "IndexAddV2": composed(_ADDED, "torch.ops.npu._npu_index_add({0}, {2}, {3}, alpha={4})"),
    **with_in_place("IndexCopy", "index_copy", "{1}, {2}, {3}"),
    "IndexFill": TorchForm("torch.index_fill({all})", _is_outside),
    "InplaceIndexFill": aten("index_fill_", unless=_is_outside),
    "IndexFillTensor": TorchForm("{0}.index_fill(" + _INDEX_LIST + ")", lowest_soc=ASCEND_950),
    "InplaceIndexFillTensor": TorchForm("{0}.index_fill_(" + _INDEX_LIST + ")", lowest_soc=ASCEND_950),
    "ScatterNd": composed("{0}.index_put(" + _TUPLES + ", {2})"),
    "ScatterNdUpdate": composed(
        "{0}.index_put_(" + _TUPLES + ", {2})", "torch.ops.npu.npu_scatter_nd_update_({all})"
    ),
    "TfScatterAdd": composed(_tf_add),
    "ScatterMul": _by_rows("prod"),
    "ScatterMax": _by_rows("amax"),
    "ScatterMin": _by_rows("amin"),
    "ScatterDiv": composed(
        "[{0}[k].div_(new, rounding_mode=None if new.is_floating_point() else 'trunc')"
        " for k, new in zip({1}.reshape(-1).tolist(), {2}.reshape(-1, *{0}.shape[1:]))]"
    ),
    "InplaceScatterUpdate": composed(_update, "torch.ops.npu.scatter_update_({all})"),
    "ScatterList": composed(
        "[x.narrow({5} % (x.ndim + 1) - 1, k, {2}.shape[{5}]).copy_(new)"
        " for m in [{3}] for b, (x, k, new) in enumerate(zip({0}, {1}.tolist(), {2})) if m is None or m[b]]",
        "torch.ops.npu.npu_scatter_list_({all})",
    ),
    "Embedding": aten("embedding"),
    "EmbeddingDenseBackward": TorchForm(_table_gradient),
    "EmbeddingBag": TorchForm(_bag, optional=(6,)),
    "RepeatInterleave RepeatInterleaveInt": TorchForm("{0}.repeat_interleave({1}, output_size={2})"),
    "RepeatInterleaveWithDim RepeatInterleaveIntWithDim": TorchForm(
        "{0}.repeat_interleave({1}, {2}, output_size={3})"
    ),
    "RepeatInterleaveTensor": TorchForm("torch.repeat_interleave({0}, output_size={1})"),
    "RepeatInterleaveGrad": composed(
        "torch.zeros_like(x := view['out'], dtype=torch.float64).index_add_({2}, torch.arange("
        "torch.atleast_1d(x).shape[{2}], device=x.device).repeat_interleave({1}), {0}.double()).to(x.dtype)",
        "torch.ops.npu.repeat_interleave_backward_tensor({0}, view['out'], {1}, {2})",
    ),
    "ExpandIntoJaggedPermute": composed(
        "({1}[{0}] - {2}[:-1]).repeat_interleave({2}.diff())"
        " + torch.arange({3}, dtype={0}.dtype, device={0}.device)"
    ),
    "OneHot": composed(
        "torch.where({0}[..., None] == torch.arange({1}, device={0}.device),"
        " {2}.flatten()[0], {3}.flatten()[0]).movedim(-1, {4})",
        "torch.ops.npu.npu_one_hot({0}, {4}, {1}, {2}.flatten()[0].item(), {3}.flatten()[0].item())",
        lowest_soc=ASCEND_950,
    ),
}
