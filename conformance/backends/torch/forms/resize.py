"""Resized and sampled images."""

from __future__ import annotations

import functools
import re

from cases.abi.call import Call
from conformance.backends.torch.form import TorchForm, aten

_ATEN_NAMES = {
    **{f"Nearest{axes}d": f"upsample_nearest{axes}d" for axes in "123"},
    **{f"NearestExact{axes}d": f"_upsample_nearest_exact{axes}d" for axes in "123"},
    **{name: f"upsample_{name.lower()}" for name in ("Linear1d", "Bilinear2d", "Trilinear3d", "Bicubic2d")},
    **{f"{name}AA": f"_upsample_{name.lower()}_aa" for name in ("Bilinear2d", "Bicubic2d")},
}
_MASKED = "a gradient that is passed but not asked for"
_OLDER = ("Nearest1d", "Nearest2d", "Bilinear2dBackward")  # torch_npu prefers V2


def _upsample(function: str, call: Call) -> str:
    """A scale that is not given is None in torch."""
    names = enumerate(call.signature.operands)
    operands = ("None" if name.startswith("scale") and call[name] <= 0 else f"{{{k}}}" for k, name in names)
    return f"torch.ops.aten.{function}.default({', '.join(operands)})"


def _form(name: str) -> TorchForm:
    plain, is_backward = re.subn("Backward|Grad", "", name.removesuffix("V2"))
    function = _ATEN_NAMES[plain] + "_backward" * is_backward
    return TorchForm(functools.partial(_upsample, function), reaches_aclnn=name not in _OLDER)


def _resize(call: Call) -> str:
    return f"torch.nn.functional.interpolate({{0}}, {call.output.shape[2:]}, mode={{2}})"


_NAMES = [name + way for name in _ATEN_NAMES for way in ("", "Grad" if name == "Bicubic2dAA" else "Backward")]
FORMS = {
    **{f"Upsample{name}": _form(name) for name in (*_NAMES, *(f"{name}V2" for name in _OLDER))},
    "Resize": TorchForm(_resize, reaches_aclnn=False),
    "AffineGrid": aten("affine_grid_generator"),
}
for _axes in "23":
    FORMS[f"GridSampler{_axes}D"] = aten(f"grid_sampler_{_axes}d")
    # torch gives None for a gradient that the mask leaves out.
    FORMS[f"GridSampler{_axes}DBackward"] = TorchForm(
        f"torch.ops.aten.grid_sampler_{_axes}d_backward(*[{{all}}][:6], [True, True])",
        on_npu=aten(
            f"grid_sampler_{_axes}d_backward", unless=lambda call: _MASKED * (not all(call["outputMask"]))
        ),
    )
