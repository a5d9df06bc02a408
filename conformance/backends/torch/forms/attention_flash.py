"""Fused attention. Off an NPU, each sequence goes through torch's own flash attention for the CPU."""

from __future__ import annotations

from cases.abi.call import Call
from conformance.backends.attention_calls import POINTERS, VERSIONS, AttentionCall, Illegal
from conformance.backends.torch.form import TorchForm
from conformance.backends.torch.forms.attention import widening

_FLASH = "torch.ops.aten._scaled_dot_product_flash_attention_for_cpu"
_OPERANDS = ("query", "key", "value")


class _Source(AttentionCall):
    """The parts of one expression."""

    def operand(self, name: str) -> str:
        """TorchForm fills it in."""
        return f"{{{self.call.signature.operands.index(self.names[name])}}}" if name in self.names else "None"

    def packed(self, name: str, heads: int) -> str:
        """As [1, N, B * S, D]."""
        axes = self.layout.replace("T", "BS").replace("H", "ND")
        sizes = dict(zip("BNSD", self.sizes(name, heads), strict=True))
        tensor = self.operand(name) + ("[0]" if isinstance(self.call[self.names[name]], tuple) else "")
        shape, order = [sizes[axis] for axis in axes], [axes.index(axis) for axis in "NBSD"]
        x = f"{tensor}.reshape({shape}).permute({order}).flatten(1, 2)[None].contiguous()"
        is_split = self.has_rope and name in ("query", "key")
        return f"torch.cat([{x}, {self.packed(f'{name}Rope', heads)}], -1)" if is_split else x

    def unpacked(self, parts: str, like: str) -> str:
        order = ["NBSD".index(axis) for axis in self.result_layout.replace("T", "BS").replace("H", "ND")]
        batches, shape = self.sizes("query", self.heads)[0], list(self.call[like].shape)
        return f"torch.cat({parts}, 2)[0].unflatten(1, ({batches}, -1)).permute({order}).reshape({shape})"

    def sequence(self) -> list[str]:
        """Steps that give q, k, v and the float32 mask of the Piece (b, i, m, j, n, low, high)."""
        group = self.heads // self.key_heads
        steps = [
            f"q := {self.packed('query', self.heads)}[:, :, i:i + m]",
            f"k := {self.packed('key', self.key_heads)}[:, :, j:j + n].repeat_interleave({group}, 1)",
            f"v := {self.packed('value', self.key_heads)}[:, :, j:j + n].repeat_interleave({group}, 1)",
            "ahead := torch.arange(n) - torch.arange(m)[:, None]",
            "hidden := (ahead < low) | (ahead > high)",
            f"mask := torch.zeros(1, {self.heads}, m, n).float()",
        ]
        if self.has_whole_mask:
            shape = self.get("attenMask").shape
            rows = shape[0] if self.layout == "TND" else "m"
            heads = shape[1] if len(shape) == 4 else 1
            marks = f"{self.operand('attenMask')}.reshape(-1, {heads}, {rows}, {shape[-1]})"
            steps += [f"marks := {marks}", "hidden := marks[b % len(marks), :, :m, :n] != 0"]
        if self.selects:
            chosen = f"{self.operand('topkIndices')}[i:i + m, ..., None].transpose(0, 1)"
            marks = f"({chosen} != torch.arange(n) // {self.operand('selectedBlockSize')}).all(2)"
            steps.append(f"hidden := {marks}.repeat_interleave({group}, 0)")
        if self.get("pseShift") is not None:
            bias, factor = self.operand("pseShift"), self.operand("scaleValue") if self.adds_bias_first else 1
            steps.append(f"mask := mask + {bias}[b % len({bias}), ..., :n].float() * {factor}")
        return [*steps, "mask := mask.masked_fill(hidden, float('-inf'))"]

    def each(self, steps: list[str], results: str) -> str:
        """A tuple for each result, with an item for each sequence."""
        body = f"({', '.join([*self.sequence(), *steps])}, ({results},))[-1]"
        pieces = [tuple(each) for each in self.pieces]
        return f"zip(*[(lambda b, i, m, j, n, low, high: {body})(*piece) for piece in {pieces}])"

    @property
    def fits_flash(self) -> bool:
        """torch's kernel has no dropout mask, and one width for key and value."""
        has_one_width = not self.has_rope and self.get("key").shape == self.get("value").shape
        return has_one_width and self.get("dropMask") is None

    @property
    def plain_softmax(self) -> list[str]:
        """`kept` is what dropout multiplies by."""
        kept = "1"
        if self.get("dropMask") is not None:
            bits = f"({self.operand('dropMask')}[:, None] >> torch.arange(8) & 1).flatten()"
            kept = f"{bits}[b * s.numel():][:s.numel()].view(s.shape) / {self.operand('keepProb')}"
        return [f"s := q.float() @ k.float().mT * {self.operand('scaleValue')} + mask", f"kept := {kept}"]

    def forward(self) -> str:
        flash = f"{_FLASH}(q, k, v, attn_mask=mask, scale={self.operand('scaleValue')})"
        plain = "((s.softmax(-1) * kept @ v.float()).to(q.dtype), s.logsumexp(-1))"
        steps = [*self.plain_softmax, f"y := {flash if self.fits_flash else plain}", "top := s.amax(-1)"]
        parts = self.each(steps, "y[0], y[1], top, (s - top[..., None]).exp().sum(-1)")
        result = self.unpacked("y", self.names.get("attentionOut", "attentionOutOut"))
        if self.trains:
            row, shape = (
                "x.mT" if self.has_tokens_outermost else "x",
                list(self.call["softmaxMaxOut"].shape),
            )
            flat = f"torch.cat([{row}.flatten() for x in each]).to(torch.float32)"
            statistic = f"{flat}.repeat_interleave(8).view({shape})"
            statistics = [f"(lambda each: {statistic})({name})" for name in ("top", "total")]
            result = f"({', '.join(self.with_unused([*statistics, result], 'None'))})"
        elif "softmaxLse" in self.names:
            result = f"({result}, torch.cat(lse)[..., None].to(torch.float32))"
        return f"(lambda y, lse, top, total: {result})(*{parts})"

    def backward(self) -> str:
        scale, heads = self.operand("scaleValue"), self.heads
        rows = f"view(1, m, {heads}).mT" if self.has_tokens_outermost else f"view(1, {heads}, m)"
        steps = [
            *(f"{name} := {self.packed(name, heads)}[:, :, i:i + m]" for name in ("dy", "attentionIn")),
            *(
                f"{short} := {self.operand(name)}[..., 0].flatten()[i * {heads}:][:m * {heads}].{rows}"
                for short, name in (("top", "softmaxMax"), ("total", "softmaxSum"))
            ),
        ]
        if self.fits_flash:
            # The queries of one key head become one sequence, so that the kernel itself sums over them.
            group = heads // self.key_heads
            inputs = f"rows(dy), rows(q), k[:, ::{group}], v[:, ::{group}], rows(attentionIn), rows(lse)"
            steps += [
                "lse := top.float() + total.float().log()",
                f"rows := lambda x: x.reshape(1, {self.key_heads}, -1, *x.shape[3:]).contiguous()",
                f"d := {_FLASH}_backward({inputs}, 0.0, False, attn_mask=rows(mask), scale={scale})",
                "d := (d[0].reshape(q.shape), *d[1:])",
            ]
        else:
            steps += [
                *self.plain_softmax,
                "p := (s - top[..., None]).exp() / total[..., None]",
                "delta := (dy.float() * attentionIn).sum(-1, True)",
                f"ds := p * (dy.float() @ v.float().mT * kept - delta) * {scale}",
                "d := (ds @ k.float(), ds.mT @ q.float(), (p * kept).mT @ dy.float())",
            ]
        steps.append(f"d := (d[0], *(x.float().unflatten(1, ({self.key_heads}, -1)).sum(2) for x in d[1:]))")
        cuts = [self.get("query").shape[-1]] if self.has_rope else []
        parts = self.each(steps, f"*d[0].tensor_split({cuts}, -1), *d[1].tensor_split({cuts}, -1), d[2]")
        results = [f"{self.unpacked(name, name)}.to({{0}}.dtype)" for name in self.gradients]
        outputs = ", ".join(self.with_unused(results, "None"))
        return f"(lambda {', '.join(self.gradients)}: ({outputs}))(*{parts})"


def _on_the_cpu(call: Call) -> str:
    source = _Source(call)
    return widening(source.backward() if "dy" in source.names else source.forward(), call)


def _not_legal(call: Call) -> str:
    try:
        AttentionCall(call).shapes()
    except Illegal:
        return "operands that do not fit each other"
    return ""


# The keywords of torch_npu's functions, by the usual name of each parameter.
_SHARED = "inputLayout=input_layout attenMask=atten_mask"
_TRAINING = f"""{_SHARED} numHeads=head_num pseShift=pse keepProb=keep_prob innerPrecise=inner_precise
    sparseMode=sparse_mode actualSeqQLen=actual_seq_qlen actualSeqKvLen=actual_seq_kvlen"""
_GRADIENT = f"""{_TRAINING} dy=dy scaleValue=scale_value softmaxMax=softmax_max softmaxSum=softmax_sum
    attentionIn=attention_in"""
_OLD, _NEW = "preTokens=pre_tockens nextTokens=next_tockens", "preTokens=pre_tokens nextTokens=next_tokens"
_INFERENCE = f"""{_SHARED} numHeads=num_heads pseShift=pse_shift numKeyValueHeads=num_key_value_heads
    actualSeqLengths=actual_seq_lengths actualSeqLengthsKv=actual_seq_lengths_kv {_NEW}
    sparseMode=sparse_mode"""
_FORWARD_RESULTS, _GRADIENTS = "[r[1], r[2], None, r[0]]", "r[:4]"


def _on_npu(function: str, keywords: str, results: str = "r") -> TorchForm:
    def expression(call: Call) -> str:
        source, pairs = _Source(call), (each.split("=") for each in keywords.split())
        arguments = [
            source.operand(name) + ("[0]" if isinstance(call[source.names[name]], tuple) else "")
            for name in _OPERANDS
        ]
        arguments += [f"{keyword}={source.operand(name)}" for name, keyword in pairs if name in source.names]
        if source.get("softmaxOutLayout"):
            arguments.append("softmax_layout='TND'")
        return f"(lambda r: {results})(torch.ops.npu.{function}({', '.join(arguments)}))"

    def unless(call: Call) -> str:
        source = AttentionCall(call)
        if source.get("dropMask") is not None:
            return "a given dropout mask"
        is_lost = "innerPrecise=" not in keywords and source.get("innerPrecise") != 1
        return "an innerPrecise other than 1" if is_lost else ""

    return TorchForm(expression, unless, nullable=POINTERS)


_FIRST = _on_npu("npu_fusion_attention", f"{_TRAINING} {_OLD} scaleValue=scale", _FORWARD_RESULTS)
_SECOND = _on_npu(
    "npu_fusion_attention_v2", f"{_TRAINING} {_NEW} scaleValue=scale pseType=pse_type", _FORWARD_RESULTS
)
_FIRST_GRADIENT = _on_npu("npu_fusion_attention_grad", f"{_GRADIENT} {_OLD}", _GRADIENTS)
_SECOND_GRADIENT = _on_npu("npu_fusion_attention_grad_v2", f"{_GRADIENT} {_NEW} pseType=pse_type", _GRADIENTS)
_ROPE = f"{_NEW} pseType=pse_type queryRope=query_rope keyRope=key_rope"
_NPU = {
    "NsaSelectedAttention": TorchForm(
        "(lambda r: (r[1], r[2], r[0]))(torch.ops.npu.npu_nsa_select_attention("
        "{0}, {1}, {2}, {3}, {7}, {8}, {11}, {12}, actual_seq_qlen={5}, actual_seq_kvlen={6}))"
    ),
    "NsaSelectedAttentionGrad": TorchForm(
        "torch.ops.npu.npu_nsa_select_attention_grad("
        "{4}, {0}, {1}, {2}, {3}, {5}, {6}, {7}, {11}, {14}, {12}, {13},"
        " actual_seq_qlen={8}, actual_seq_kvlen={9})"
    ),
    "FlashAttentionVarLenScoreV3": _on_npu(
        "npu_fusion_attention_v2", f"{_TRAINING} {_ROPE} scaleValue=scale", _FORWARD_RESULTS
    ),
    "FlashAttentionUnpaddingScoreGradV3": _on_npu(
        "npu_fusion_attention_grad_v2", f"{_GRADIENT} {_ROPE}", "[r[0], r[4], r[1], r[5], r[2], r[3]]"
    ),
    "FusedInferAttentionScoreV4": _on_npu(
        "npu_fused_infer_attention_score_v2",
        f"""{_SHARED} {_NEW} numHeads=num_query_heads pseShift=pse_shift numKeyValueHeads=num_key_value_heads
        actualSeqLengths=actual_seq_qlen actualSeqLengthsKv=actual_seq_kvlen sparseMode=sparse_mode
        scaleValue=softmax_scale innerPrecise=inner_precise softmaxLseFlag=return_softmax_lse""",
    ),
    **dict.fromkeys(
        ("FlashAttentionScore", "FlashAttentionVarLenScore", "FlashAttentionVarLenScoreV4"), _FIRST
    ),
    **dict.fromkeys(("FlashAttentionScoreV2", "FlashAttentionVarLenScoreV2"), _SECOND),
    **dict.fromkeys(
        ("FlashAttentionScoreGrad", "FlashAttentionUnpaddingScoreGrad", "FlashAttentionUnpaddingScoreGradV4"),
        _FIRST_GRADIENT,
    ),
    **dict.fromkeys(("FlashAttentionScoreGradV2", "FlashAttentionUnpaddingScoreGradV2"), _SECOND_GRADIENT),
    "PromptFlashAttentionV3": _on_npu("npu_prompt_flash_attention", f"{_INFERENCE} scaleValue=scale_value"),
    "IncreFlashAttentionV4": _on_npu(
        "npu_incre_flash_attention", f"{_INFERENCE} scaleValue=scale_value innerPrecise=inner_precise"
    ),
    "FusedInferAttentionScoreV3": _on_npu(
        "npu_fused_infer_attention_score",
        f"{_INFERENCE} scaleValue=scale innerPrecise=inner_precise softmaxLseFlag=softmax_lse_flag",
    ),
}
FORMS = {
    name: TorchForm(
        _on_the_cpu, _not_legal, reaches_aclnn=name in _NPU, nullable=POINTERS, on_npu=_NPU.get(name)
    )
    for name in VERSIONS
}
