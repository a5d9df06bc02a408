"""The torch forms of sorting, searching, counting, sampling and routing."""

from __future__ import annotations

from typing import Any

from cases.abi.call import Call
from conformance.backends.torch.form import TorchForm, aten

_ASCEND_950 = 260  # torch_npu's number
_SEARCH = "torch.searchsorted({0}, {1}, out_int32={2}, right={3}, sorter={4})"
_PADDED = "torch.nn.functional.pad({0} >= 0, (0, -len({0}) % 8)).reshape(-1, 8)"
_TOP_K_TOP_P = (
    "(s := {0}.float().sort(stable=True),"
    " kth := -torch.inf if {2} is None else s[0].flip(1).gather(1, {2}.long()[:, None] - 1),"
    " x := s[0].masked_fill(s[0] < kth, -torch.inf),"
    " drop := x.softmax(1).cumsum(1) <= (-1 if {1} is None else 1 - {1}.float()[:, None]),"
    " drop[:, -1].fill_(False), {0}.scatter(1, s[1], x.masked_fill(drop, -torch.inf).to({0}.dtype)))[-1]"
)
_NPU_SAMPLE = (
    "(r := torch.ops.npu.npu_top_k_top_p_sample({0}, {1}, {2}, {3}, {5}, {6}, {7}, {4}, {8}),"
    " (*r, r[1].long(), r[1]))[-1]"
)
_GATING = (
    "(s := {0}.float().sigmoid() if {7} else {0}.float().softmax(1),"
    " g := (s if {1} is None else s + {1}).unflatten(1, ({4}, -1)),"
    " lost := g.topk(1 + {5})[0].sum(2).topk({4} - {3}, largest=False)[1],"
    " e := g.scatter(1, lost[..., None].expand(-1, -1, g.shape[2]), -torch.inf).flatten(1).topk({2})[1],"
    " y := s.gather(1, e), ((y / (y.sum(1, True) + {10}) * {9}).to({0}.dtype), e.int(), s))[-1]"
)
_NPU_GATING = (
    "torch.ops.npu.npu_moe_gating_top_k({0}, {2}, bias={1}, k_group={3}, group_count={4},"
    " group_select_mode={5}, renorm={6}, norm_type={7}, out_flag={8}, routed_scaling_factor={9}, eps={10})"
)
_ROUTING = (
    "(e := {1}.flatten().long(), end := {11}[1], e := e.where((e >= {11}[0]) & (e < end), end),"
    " order := e.argsort(stable=True), tokens := order // {1}.shape[1],"
    " rows := order if {12} else order.argsort().where(e < end, -1),"
    " scale := torch.zeros(len(e)) if {2} is None else {2}[tokens],"
    " ({0}[tokens], rows.int(), e.bincount(minlength=end)[{11}[0] : end], scale))[-1]"
)
_NPU_ROUTING = (
    "torch.ops.npu.npu_moe_init_routing_v2({0}, {1}, scale={2}, active_num={4}, expert_capacity={5},"
    " expert_num={6}, expert_tokens_num_type={8}, expert_tokens_num_flag={9}, active_expert_range={11},"
    " row_idx_type={12})"
)
_SINKHORN = (
    "(c := {0}.float().exp(), columns := torch.ones(c.shape[1]),"
    " any((rows := 1 / (len(c) * (c @ columns + 1e-8)),"
    " columns - (columns := 1 / (c.shape[1] * (rows @ c + 1e-8))))[1].abs().mean() <= ({1} or 1e-4)"
    " for turn in range(100)), (columns * c * rows[:, None]).to({0}.dtype))[-1]"
)


def _is_double(call: Call) -> str:
    return "this operator in float64" if call.input.dtype == "float64" else ""


def _built(expression: Any, on_npu: str = "", optional: tuple[int, ...] = ()) -> TorchForm:
    """For an operator that torch lacks. torch_npu may have a function for it."""
    own = TorchForm(on_npu, optional=optional) if on_npu else None
    return TorchForm(expression, _is_double, bool(on_npu), optional, on_npu=own)


def _consecutive(call: Call) -> str:
    return "torch.ops.aten.unique_consecutive({0}, {1}, {2}" + (")" if call["dim"] == 1000 else ", {3})")


def _sample(call: Call) -> str:
    """The logits are sorted where k or p applies, and the nth of q goes with the nth that is kept."""
    floor = "{4}.float().clamp(max=1)[:, None]" if call.args.get("minPs") else "torch.zeros(1, 1)"
    return (
        "(x := {0}.float(), n := torch.arange(x.shape[1]), k := {1}[:, None], p := {2}[:, None],"
        f" floor := {floor}, cuts := (k >= 1) & (k <= min(len(n), {call.args.get('ksMax', 1024)})),"
        " order := x.argsort(1, True).where(cuts | (p < 1) | (floor >= 1), n),"
        " c := x.gather(1, order).masked_fill(cuts & (n >= k), -torch.inf).softmax(1),"
        " kept := (c > 0) & ((c.cumsum(1) - c < p) | (p >= 1)) & (c >= c.amax(1, True) * floor),"
        " kept := kept & ((floor < 1) | (n == 0)),"
        f" w := c if {{3}} is None else c / ({{3}}.gather(1, (kept.cumsum(1) - 1).clamp(0)) + {call['eps']}),"
        " out := x.masked_fill(~kept.scatter(1, order, kept), -torch.inf),"
        f" (order.gather(1, (w * kept).argmax(1, True))[:, 0], out, order, out)[:{len(call.outputs)}])[-1]"
    )


FORMS = {
    "Topk": TorchForm("torch.topk({all}, out={out})"),
    "Sort": TorchForm("torch.sort({0}, stable={1}, dim={2}, descending={3}, out={out})"),
    "Argsort": TorchForm("torch.argsort({all})", reaches_aclnn=False),
    "Kthvalue": TorchForm("torch.kthvalue({all}, out={out})"),
    **{name: TorchForm(f"torch.{name.lower()}({{0}})") for name in ("Median", "NanMedian")},
    "MedianDim": TorchForm("torch.median({all}, out={out})"),
    "NanMedianDim": TorchForm("torch.nanmedian({all})"),
    "SearchSorted SearchSorteds": TorchForm(_SEARCH, optional=(4,)),
    "Bucketize": TorchForm("torch.bucketize({0}, {1}, out_int32={2}, right={3})", lowest_soc=_ASCEND_950),
    "Unique": aten("_unique", packed=True),
    "Unique2": TorchForm("torch.ops.aten._unique2({0}, {1}, {2} or {3}, {3})", packed=True),
    "UniqueConsecutive": TorchForm(_consecutive, packed=True),
    "UniqueDim": TorchForm("torch.ops.aten.unique_dim({0}, {3}, {1}, {2}, True)", packed=True),
    "Bincount": TorchForm("{out}.copy_(torch.bincount({all}))", optional=(1,), reaches_aclnn=False),
    "Histc": TorchForm("torch.histc({all})"),
    "SignBitsPack": _built(f"({_PADDED} << torch.arange(8)).sum(1).byte().reshape({{1}}, -1)"),
    "SignBitsUnpack": _built("(({0}[:, None] >> torch.arange(8) & 1) * 2 - 1).to({dtype}).reshape({1}, -1)"),
    "ApplyTopKTopP": _built(_TOP_K_TOP_P, "torch.ops.npu.npu_top_k_top_p({all})", (1, 2)),
    "TopKTopPSample": _built(_sample, "", (3,)),  # torch_npu calls it only where V2 is missing
    "TopKTopPSampleV2": _built(_sample, _NPU_SAMPLE, (3, 4)),
    "MoeGatingTopK": _built(_GATING, _NPU_GATING),
    "MoeInitRoutingV3": _built(_ROUTING, _NPU_ROUTING),
    "Sinkhorn": _built(_SINKHORN, "", (1,)),
}
