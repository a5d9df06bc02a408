"""The operators that torch_npu runs for a function of PyTorch, so that --op can take its name."""

from __future__ import annotations

import re
from collections.abc import Iterable

_NAME = re.compile(
    r"(?:aten::|npu::|(?:torch_npu|torch|aten|F|Tensor|nn|ops|functional|special|optim)\.)+"
    r"(?P<function>(?:linalg\.)?\w+)(?:\.\w+)?(?:\(\))?"
)
# The vendor names most operators after torch's function, and adds the form of the arguments or a version.
_FORM = (
    r"(?:s|dim|all|list|int|tensor|scalar|float|other|self|out|value|mod|correction|decimals|forward|impl"
    r"|with(?:dim|indices|argmax|mask)|v\d)*"
)
_ONLY_BY_NAME = {"Sum"}  # it adds a list of tensors
_OTHER_NAMES = {
    "ReduceSum": "sum",
    "ReduceNansum": "nansum",
    "StdMeanCorrection": "std_mean",
    "SWhere": "where",
    "Sub Subs": "subtract",
    "Mul Muls": "multiply outer",
    "Div Divs DivMod DivMods": "divide true_divide",
    "PowTensorScalar": "square",
    "Clamp ClampTensor": "clip",
    "NeTensor": "isnan",
    "Hardtanh": "relu6",
    "Cast": "to _to_copy type_as float half bfloat16",
    "Copy": "clone contiguous",
    "Zero": "zeros zeros_like",
    "FillScalar": "full full_like ones ones_like",
    "Cat": "concat concatenate",
    "Repeat": "tile",
    "Im2col": "unfold",
    "Im2colBackward": "fold col2im",
    "ConstantPadNd ReflectionPad1d ReflectionPad2d ReflectionPad3d": "pad",
    "ReplicationPad1d ReplicationPad2d ReplicationPad3d": "pad",
    "Addmm Mm Matmul": "linear",
    "BatchMatMul": "bmm einsum",
    "Convolution": "conv1d conv2d conv3d conv_transpose1d conv_transpose2d conv_transpose3d",
    "SoftmaxBackward": "_softmax_backward_data",
    "LogSoftmaxBackward": "_log_softmax_backward_data",
    "LogSoftmax NLLLoss NLLLoss2d": "cross_entropy CrossEntropyLoss",
    "NLLLoss2d": "nll_loss",
    "BatchNorm": "instance_norm BatchNorm1d BatchNorm2d BatchNorm3d",
    "LinalgVectorNorm": "norm linalg.norm normalize",
    "FlashAttentionScore": "scaled_dot_product_attention fusion_attention",
    "FlashAttentionVarLenScore": "fusion_attention",
    "FlashAttentionScoreGrad FlashAttentionUnpaddingScoreGrad": "fusion_attention_grad",
    "RotaryPositionEmbedding": "rotary_mul",
    "ApplyAdamWV2": "AdamW _fused_adamw",
    "DropoutGenMaskV2 DropoutDoMask": "dropout",
    "Uniform": "rand rand_like",
    "Normal": "randn randn_like",
    "Random": "randint randint_like",
    "GridSampler2D GridSampler3D": "grid_sample",
    "UpsampleNearest1dV2 UpsampleNearest2dV2 UpsampleNearest3d UpsampleLinear1d": "interpolate",
    "UpsampleBilinear2d UpsampleBicubic2d UpsampleTrilinear3d": "interpolate",
    "Inverse": "linalg.inv",
    "Unique2 UniqueDim": "unique",
}


def _plain(name: str) -> str:
    """Without what torch and the vendor spell in different ways."""
    return re.sub(r"[_.]|^_?(?:npu|native)_", "", name.lower()).replace("grad", "backward")


def is_of_torch(name: str) -> bool:
    return bool(_NAME.fullmatch(name.strip()))


def run_for(name: str, c_names: Iterable[str]) -> list[str]:
    """Those of these operators that a name such as torch.sum or aten::where stands for."""
    if not (found := _NAME.fullmatch(name.strip())) or not (function := _plain(found["function"])):
        return []
    others = [each for each, names in _OTHER_NAMES.items() if function in map(_plain, names.split())]
    alike = re.compile(f"(?:linalg)?{function.removeprefix('linalg')}{_FORM}")
    return [
        each
        for each in c_names
        if each in " ".join(others).split() or (alike.fullmatch(_plain(each)) and each not in _ONLY_BY_NAME)
    ]
