"""The torch forms of sorting, searching, counting, sampling and routing."""

from __future__ import annotations

from cases.abi.call import Call
from conformance.backends.torch.form import TorchForm, aten

_ASCEND_950 = 260  # torch_npu's number
_SEARCH = "torch.searchsorted({0}, {1}, out_int32={2}, right={3}, sorter={4})"
_BITS = "torch.arange(8)"
_PADDED = "torch.nn.functional.pad({0} >= 0, (0, -len({0}) % 8)).reshape(-1, 8)"
_TOP_K_TOP_P = (
    "(s := {0}.float().sort(stable=True),"
    " x := s[0] if {2} is None else s[0].masked_fill(s[0] < s[0].gather(1, s[0].shape[1] - {2}.long()[:, None]),"
    " -torch.inf), drop := x.softmax(1).cumsum(1) <= (-1 if {1} is None else 1 - {1}.float()[:, None]),"
    " drop[:, -1].fill_(False), {0}.scatter(1, s[1], x.masked_fill(drop, -torch.inf).to({0}.dtype)))[-1]"
)
_GATING = (
    "(s := {0}.float().sigmoid() if {7} else {0}.float().softmax(1),"
    " g := (s if {1} is None else s + {1}).unflatten(1, ({4}, -1)),"
    " lost := g.topk(1 + {5})[0].sum(2).topk({4} - {3}, largest=False)[1],"
    " e := g.scatter(1, lost[..., None].expand(-1, -1, g.shape[2]), -torch.inf).flatten(1).topk({2})[1],"
    " y := s.gather(1, e), ((y / (y.sum(1, True) + {10}) * {9}).to({0}.dtype), e.int(), s))[-1]"
)
_NPU_GATING = (
    "torch.ops.npu.npu_moe_gating_top_k({0}, {2}, bias={1}, k_group={3}, group_count={4}, group_select_mode={5},"
    " renorm={6}, norm_type={7}, out_flag={8}, routed_scaling_factor={9}, eps={10})"
)
_ROUTING = (
    "(e := {1}.flatten().long(), a := {11}[0], b := {11}[1], e := e.where((e >= a) & (e < b), b),"
    " o := e.argsort(stable=True), t := o // {1}.shape[1], ({0}[t], (o if {12} else o.argsort().where(e < b, -1)).int(),"
    " e.bincount(minlength=b)[a:b], torch.zeros(len(t)) if {2} is None else {2}[t]))[-1]"
)
_NPU_ROUTING = (
    "torch.ops.npu.npu_moe_init_routing_v2({0}, {1}, scale={2}, active_num={4}, expert_capacity={5}, expert_num={6},"
    " expert_tokens_num_type={8}, expert_tokens_num_flag={9}, active_expert_range={11}, row_idx_type={12})"
)
_SINKHORN = (
    "(c := {0}.float().exp(), d := [torch.ones(c.shape[1])], next((d[-1] * c * r[:, None]).to({0}.dtype)"
    " for turn in range(100) for r in [1 / (len(c) * (c @ d[-1] + 1e-8))]"
    " if d.append(1 / (c.shape[1] * (r @ c + 1e-8))) or turn == 99 or (d[-1] - d[-2]).abs().mean() <= ({1} or 1e-4)))[-1]"
)


def _consecutive(call: Call) -> str:
    return (
        f"torch.ops.aten.unique_consecutive({{0}}, {{1}}, {{2}}, {'None' if call['dim'] == 1000 else '{3}'})"
    )


def _sample(call: Call) -> str:
    """The logits are sorted where k or p applies, and the nth of q goes with the nth that is kept."""
    is_v2 = "minPs" in call.args
    floor = "{4}.float()[:, None]" if call.args.get("minPs") else "torch.zeros(1, 1)"
    return (
        f"(x := {{0}}.float(), n := torch.arange(x.shape[1]), k := {{1}}[:, None], p := {{2}}[:, None], f := {floor},"
        f" cuts := (k >= 1) & (k <= min(len(n), {call.args.get('ksMax', 1024)})),"
        " o := x.argsort(1, True).where(cuts | (p < 1) | (f >= 1), n),"
        " c := x.gather(1, o).masked_fill(cuts & (n >= k), -torch.inf).softmax(1),"
        " m := (c > 0) & ((c.cumsum(1) - c < p) | (p >= 1)) & (c >= c.amax(1, True) * f) & ((f < 1) | (n == 0)),"
        f" w := c if {{3}} is None else c / ({{3}}.gather(1, (m.cumsum(1) - 1).clamp(0)) + {call['eps']}),"
        " out := x.masked_fill(~m.scatter(1, o, m), -torch.inf),"
        f" (o.gather(1, (w * m).argmax(1, True))[:, 0], out{', o, out' * is_v2}))[-1]"
    )


FORMS = {
    "Topk": TorchForm("torch.topk({all}, out={out})"),
    "Sort": TorchForm("torch.sort({0}, stable={1}, dim={2}, descending={3}, out={out})"),
    "Argsort": TorchForm("torch.argsort({all})", reaches_aclnn=False),
    "Kthvalue": TorchForm("torch.kthvalue({all}, out={out})"),
    **{name: TorchForm(f"torch.{name.lower()}({{0}})") for name in ("Median", "NanMedian")},
    **{
        f"{name}Dim": TorchForm(f"torch.{name.lower()}({{all}}, out={{out}})")
        for name in ("Median", "NanMedian")
    },
    **dict.fromkeys(("SearchSorted", "SearchSorteds"), TorchForm(_SEARCH, optional=(4,))),
    "Bucketize": TorchForm("torch.bucketize({0}, {1}, out_int32={2}, right={3})", lowest_soc=_ASCEND_950),
    "Unique": aten("_unique", packed=True),
    "Unique2": TorchForm("torch.ops.aten._unique2({0}, {1}, {2} or {3}, {3})", packed=True),
    "UniqueConsecutive": TorchForm(_consecutive, packed=True),
    "UniqueDim": TorchForm("torch.ops.aten.unique_dim({0}, {3}, {1}, {2}, True)", packed=True),
    "Bincount": TorchForm("{out}.copy_(torch.bincount({all}))", optional=(1,)),
    "Histc": TorchForm("torch.histc({all})"),
    "SignBitsPack": TorchForm(
        f"({_PADDED} << {_BITS}).sum(1).byte().reshape({{1}}, -1)", reaches_aclnn=False
    ),
    "SignBitsUnpack": TorchForm(
        f"(({{0}}[:, None] >> {_BITS} & 1) * 2 - 1).to({{dtype}}).reshape({{1}}, -1)", reaches_aclnn=False
    ),
    "ApplyTopKTopP": TorchForm(
        _TOP_K_TOP_P,
        optional=(1, 2),
        on_npu=TorchForm("torch.ops.npu.npu_top_k_top_p({all})", optional=(1, 2)),
    ),
    # torch_npu calls the first version only where the second is missing, and returns two of its outputs.
    "TopKTopPSample": TorchForm(_sample, optional=(3,), reaches_aclnn=False),
    "TopKTopPSampleV2": TorchForm(
        _sample,
        optional=(3, 4),
        on_npu=TorchForm(
            "(*(r := torch.ops.npu.npu_top_k_top_p_sample({0}, {1}, {2}, {3}, {5}, {6}, {7}, {4}, {8})), r[1].long(), r[1])",
            optional=(3, 4),
        ),
    ),
    "MoeGatingTopK": TorchForm(_GATING, on_npu=TorchForm(_NPU_GATING)),
    "MoeInitRoutingV3": TorchForm(_ROUTING, on_npu=TorchForm(_NPU_ROUTING)),
    "Sinkhorn": TorchForm(_SINKHORN, optional=(1,), reaches_aclnn=False),
}
