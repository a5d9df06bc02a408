"""Native sparse attention's compression."""

from __future__ import annotations

from conformance.backends.torch.forms.building import built

_WINDOWS = "torch.cat([s.unfold(0, block, stride) for s in x.tensor_split(list(ends)) if len(s) >= block])"
_COMPRESS = f"(lambda x, w: torch.einsum('ondt,tn->ond', {_WINDOWS}, w))"
_NEWEST = "(x[table[b].long()].flatten(0, 1)[n - block : n] * w[..., None]).sum(0)"
_DUE = "enumerate(lengths) if n >= block and (n - block) % stride == 0"
FORMS = {
    "NsaCompress": built(
        "x, w, ends, layout, block, stride, kind",
        f"[{_COMPRESS}(x, w)]",
        "torch.ops.npu.npu_nsa_compress({0}, {1}, {4}, {5}, actual_seq_len={2})",
    ),
    "NsaCompressGrad": built(
        "dy, x, w, ends, block, stride, kind, layout",
        f"torch.func.vjp({_COMPRESS}, x, w)[1](dy)",
        "torch.ops.npu.npu_nsa_compress_grad({0}, {1}, {2}, {4}, {5}, actual_seq_len={3})",
    ),
    "NsaCompressWithCache": built(
        "x, w, slots, lengths, table, layout, block, stride, kind, page, cache",
        f"([cache[slots[b].item()].copy_({_NEWEST}) for b, n in {_DUE}], [cache])[1]",
        "torch.ops.npu.npu_nsa_compress_infer({0}, {1}, {2}, {6}, {7}, {9},"
        " block_table={4}, actual_seq_len={3}, cache={out})",
    ),
}
