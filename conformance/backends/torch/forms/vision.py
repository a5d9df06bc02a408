"""Overlaps of boxes, pools of regions, and blends of images."""

from __future__ import annotations

import importlib.util

from cases.abi.call import Call
from conformance.backends.torch.form import ASCEND_950, TorchForm


def _overlap(call: Call) -> str:
    first, second = (f"({each}[..., 2:] - {each}[..., :2] + {{3}}).prod(-1)" for each in "ab")
    common = "(a.minimum(b)[..., 2:] - a.maximum(b)[..., :2] + {3}).relu().prod(-1)"
    whole = second if call["mode"] == "iof" else f"({first} + {second} - {common})"
    boxes = "{0}.double()[:, None], {1}.double()" + "[:, None]" * call["aligned"]
    return f"(lambda a, b: {common} / {whole})({boxes}).to({{0}}.dtype)"


def _other_overlap(call: Call) -> str:
    return (
        "another eps or alignment than its own" if call["aligned"] or abs(call["eps"] - 0.01) > 1e-9 else ""
    )


def _blend(front: str, back: str, share: str) -> TorchForm:
    return TorchForm(f"({front} * {share} + {back} * (1 - {share})).to({{0}}.dtype)", reaches_aclnn=False)


def _of_torchvision(expression: str) -> TorchForm:
    def is_missing(call: Call) -> str:
        return "" if importlib.util.find_spec("torchvision") else "this operator without torchvision"

    return TorchForm(f"__import__('torchvision') and torch.ops.torchvision.{expression}", is_missing, False)


FORMS = {
    "RoiAlign": _of_torchvision("roi_align({0}, torch.column_stack([{2}, {1}]), {7}, {4}, {5}, {6}, False)"),
    "RoiAlignV2": _of_torchvision("roi_align({0}, {1}, {4}, {2}, {3}, {5}, {6})"),
    "RoiAlignV2Backward": _of_torchvision("_roi_align_backward({0}, {1}, {5}, {3}, {4}, *{2}, {6}, {7})"),
    "Iou": TorchForm(
        _overlap,
        on_npu=TorchForm(
            "torch.ops.npu.npu_iou({0}, {1}, int({2} == 'iof')).T", _other_overlap, lowest_soc=ASCEND_950
        ),
    ),
    "BackgroundReplace": _blend("{1}", "{0}", "{2}.double()"),
    "BlendImagesCustom": _blend("{0}", "{2}", "({1} / 255)"),
    "MrgbaCustom": _blend("{0}", "0", "({1} / 255)"),
}
