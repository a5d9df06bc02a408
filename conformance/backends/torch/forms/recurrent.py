"""LSTM cells and sequences. torch's CPU kernels have no fused cell, and give no gates of a sequence."""

from __future__ import annotations

from conformance.backends.torch.form import FRESH_OUT, TorchForm
from conformance.backends.torch.forms.building import built

_GRAPH = "an LSTM with other than four parameters, for which torch_npu runs a graph operator"
_SAVED_GATES = "the gradient of an LSTM from its saved gates"


def _stored(results: str, outputs: str) -> str:
    return f"list(map(torch.Tensor.copy_, {outputs}, {results}))"


FORMS = {
    "ThnnFusedLstmCell": built(
        "gates, hidden, c, *biases",
        "(lambda i, f, j, o: (lambda i, f, j, o, c: (o * c.tanh(), c, torch.cat([i, f, j, o], 1)))"
        "(i.sigmoid(), f.sigmoid(), j.tanh(), o.sigmoid(), f.sigmoid() * c + i.sigmoid() * j.tanh()))"
        "(*(gates + hidden + sum(each for each in biases if each is not None)).tensor_split(4, 1))",
        "torch.ops.aten._thnn_fused_lstm_cell({all})",
    ),
    "ThnnFusedLstmCellBackward": built(
        "dh, dc, before, c, storage, has_bias",
        "(lambda i, f, j, o, t: (dt := dh * o * (1 - t * t) + (0 if dc is None else dc),"
        " g := torch.cat([dt * j * i * (1 - i), dt * before * f * (1 - f), dt * i * (1 - j * j),"
        " dh * t * o * (1 - o)], 1), dt * f, g.sum(0))[1:])(*storage.tensor_split(4, 1), c.tanh())",
        "torch.ops.aten._thnn_fused_lstm_cell_backward_impl({all})",
    ),
    "LSTM": TorchForm(
        _stored(
            "torch.lstm({0}, {2} or [torch.zeros_like({out}[1])] * 2, {1}, {4}, {5}, 0.0, False, {8}, {9})",
            "{out}[:3]",
        ),
        lambda call: FRESH_OUT if call["train"] else "",
        optional=(2, 3),
        unless_on_npu=lambda call: "" if len(call["params"]) == 4 else _GRAPH,
    ),
    "LstmBackward": TorchForm(
        _stored(
            "(lambda dx, dhx, dparams: [dx, *dhx, *dparams])(*torch.ops.npu._lstm_npu_backward("
            "{3}, {4}, {5}, {0}, {1}, {2}, *(torch.stack([x.cpu() for x in each]).to({0}.device) "
            "for each in ({6}, {7}, {8}, {9}, {10}, {11}, {12})), "
            "{14}, {15}, {16}, {17}, {18}, batch_first={19}))",
            "[*{out}[:3], *{out}[3]]",
        ),
        optional=(20,),
        unless_off_npu=lambda call: _SAVED_GATES,
    ),
    "BidirectionLSTM BidirectionLSTMV2": built(
        "x, h, c, *others",
        "torch.lstm(x, (h, c), [each for each in others[:8] if each is not None], "
        "others[2] is not None, 1, 0.0, False, len(h) == 2, False)",
    ),
}
