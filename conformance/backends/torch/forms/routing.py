"""The choice among the instances of an expert."""

from __future__ import annotations

from conformance.backends.torch.forms.building import built

FORMS = {
    "MoeUpdateExpert": built(
        "ids, table, scales, thresholds, active, rank, world, mode",
        "(own := table[ids.long()].long(), n := own[..., :1],"
        " turn := torch.arange(len(ids))[:, None, None] % n if mode else rank // ((world + n - 1) // n),"
        " (own.gather(2, turn + 1), None))[-1]",
        "torch.ops.npu.npu_moe_update_expert({0}, {1}, local_rank_id={5}, world_size={6}, balance_mode={7})",
    )
}
