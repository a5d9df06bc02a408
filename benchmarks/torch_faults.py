"""Reproduces the faults that the suite finds in torch's CPU kernels, outside the math library's families.

It needs only torch. Each function returns what torch gives and what is right, and names the entry points
whose torch forms meet that kernel. Some faults depend on the instruction set.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from typing import Any

import torch
import torch.nn.functional as F
from torch import bfloat16, float16, float64, full, ones, randn, tensor, zeros

Pair = tuple[Any, Any]
Reproducer = Callable[[], Pair]
FAULTS: dict[Reproducer, list[str]] = {}
aten = torch.ops.aten


def explains(names: str) -> Callable[[Reproducer], Reproducer]:
    def register(reproducer: Reproducer) -> Reproducer:
        FAULTS[reproducer] = [f"aclnn{name}" for name in names.split()]
        return reproducer

    return register


def rounded_once(function: Callable[..., Any], *inputs: Any) -> Pair:
    """The right result is the one of float32, rounded to the inputs' 16 bits."""
    return function(*inputs), function(*(each.float() for each in inputs)).to(inputs[0].dtype)


def shares(*shape: int) -> Any:
    return (torch.rand(shape) * 0.8 + 0.1).half()


def strided(values: Any) -> Any:
    """The same values, with a large one after each in memory."""
    return torch.stack([values, torch.full_like(values, 10**9)], -1)[..., 0]


# Results that overflow or vanish on the way


@explains("Hardswish InplaceHardswish")
def hardswish_overflows() -> Pair:
    return F.hardswish(tensor([1e38])), 1e38


@explains("Gelu GeluV2 GeGlu GeGluV3")
def gelu_of_a_huge_value() -> Pair:
    x = tensor([2e38, math.inf]).repeat(8)
    return F.gelu(x), x


@explains("Sigmoid InplaceSigmoid")
def complex_sigmoid_gives_nan() -> Pair:
    return full((8,), -1e30 + 0.1j).sigmoid(), 0


@explains("AddRelu InplaceAddRelu")
def add_relu_clamps_infinity() -> Pair:
    return aten._add_relu(tensor([math.inf]), zeros(1)), math.inf


@explains(
    "LayerNorm LayerNormWithImplMode AdaLayerNorm AdaLayerNormV2 AdaLayerNormQuant AddLayerNormQuant "
    "AddLayerNormQuantV2"
)
def layer_norm_of_a_huge_constant_row() -> Pair:
    return F.layer_norm(full((2,), 2e19), [2]), 0


@explains("InstanceNorm")
def group_norm_cancels_with_channels_last() -> Pair:
    x = (randn(1, 9, 9, 4) + 3000).movedim(3, 1)
    return (F.group_norm(x, 4) - F.group_norm(x.double(), 4)).abs().max().round(), 0


@explains("EmbeddingRenorm")
def embedding_renorm_overflows() -> Pair:
    return torch.embedding_renorm_(full((1, 4), 6e4, dtype=float16), tensor([0]), 0.25, 2.0), 0.125


@explains("Matmul Mm BatchMatMul Gemm TransposeBatchMatMul MatmulWeightNz BatchMatMulWeightNz")
def bfloat16_product_loses_subnormals() -> Pair:
    return full((1444, 2), 2.0**-64, dtype=bfloat16) @ full((2, 33), 2.0**-64, dtype=bfloat16), 2.0**-127


@explains("KlDivTargetBackward")
def kl_div_gradient_overflows() -> Pair:
    target = tensor([100.0], dtype=float64, requires_grad=True)
    torch.kl_div(tensor([5.0], dtype=float64), target, 0).backward(tensor([1e308], dtype=float64))
    return target.grad.isfinite(), True


@explains("ForeachCosh ForeachSinh")
def cosh_overflows_early() -> Pair:
    x = full((64,), 89.0)
    return x.cosh(), x.double().cosh().float()


@explains("ForeachErf")
def erf_of_a_tiny_value() -> Pair:
    x = full((64,), 2e-38, dtype=bfloat16)
    return x.erf(), x.double().erf().bfloat16()


@explains("ForeachPowScalarV2")
def negative_power_vanishes() -> Pair:
    return tensor([1.5 * 2.0**64]).pow(-2.0), 2.0**-128 / 2.25


@explains("FakeQuantPerChannelAffineCachemask FakeQuantPerTensorAffineCachemask")
def fake_quantization_wraps() -> Pair:
    zero_point = zeros(1, dtype=torch.int32)
    return torch.fake_quantize_per_channel_affine(tensor([1e30]), ones(1), zero_point, 0, -128, 127), 127


# Wrong results


@explains("Addmv")
def addmv_ignores_beta() -> Pair:
    start, matrix = full((22,), 2.0, dtype=bfloat16), ones(22, 256, dtype=bfloat16)
    return torch.addmv(start, matrix, matrix[0], alpha=0, beta=0.5), 1


@explains("SmoothL1LossBackward")
def smooth_l1_gradient_with_a_beta_of_0() -> Pair:
    return aten.smooth_l1_loss_backward(ones(24), ones(24), ones(24), 0, 0.0), 0


@explains("ApplyAdamWV2")
def amsgrad_loses_nan() -> Pair:
    weights, mean, square, largest = ones(4, 33, dtype=float16)
    state = [weights], [weights * math.nan], [mean], [square], [largest], [tensor(1.0)]
    options = {"lr": 0.1, "beta1": 0.9, "beta2": 0.9, "weight_decay": 0, "eps": 0.1}
    torch._fused_adamw_(*state, **options, amsgrad=True, maximize=False)
    return largest.isnan(), True


@explains("FusedSgd")
def fused_sgd_skips_16_bit_elements() -> Pair:
    weights = ones(33, dtype=float16)
    options = {"lr": 0.5, "weight_decay": 0, "momentum": 0, "dampening": 0, "is_first_step": True}
    torch._fused_sgd_([weights], [weights.clone()], [], **options, nesterov=False, maximize=False)
    return weights, 0.5


@explains("UpsampleBilinear2dAA UpsampleBicubic2dAA")
def antialiased_column_repeats_its_first_pixel() -> Pair:
    column = tensor([1.0, 2]).view(1, 1, 2, 1)
    return F.interpolate(column, (3, 1), mode="bilinear", antialias=True).flatten(), tensor([1, 1.5, 2])


# Lost digits


@explains("HardsigmoidBackward")
def float64_hardsigmoid_gradient_has_a_float32_slope() -> Pair:
    return aten.hardsigmoid_backward(tensor([3.0], dtype=float64), zeros(1, dtype=float64)), 0.5


@explains("ForeachSqrt")
def float64_root_is_misrounded() -> Pair:
    return full((64,), 0.04811003120337291, dtype=float64).sqrt(), math.sqrt(0.04811003120337291)


@explains("UpsampleLinear1d UpsampleBilinear2dBackwardV2")
def float64_interpolation_has_a_float32_coordinate() -> Pair:
    ramp, scale = torch.arange(33, dtype=float64).view(1, 1, 33), 1.4848484992980957
    return aten.upsample_linear1d(ramp, [49], False, scale)[0, 0, 24], 24.5 / scale - 0.5


@explains(
    "FusedInferAttentionScore FusedInferAttentionScoreV2 FusedInferAttentionScoreV3 "
    "FusedInferAttentionScoreV4"
)
def attention_statistic_has_a_coarse_exp() -> Pair:
    query, key = randn(1, 1, 5, 16).bfloat16(), randn(1, 1, 300, 16).bfloat16()
    statistic = aten._scaled_dot_product_flash_attention_for_cpu(query, key, key, scale=1.0)[1]
    return (statistic - (query.double() @ key.double().mT).logsumexp(-1)).abs().max() < 1e-5, True


@explains("FakeQuantPerTensorAffineCachemask")
def float64_fake_quantization_has_a_float32_scale() -> Pair:
    scale, zero_point = tensor([0.1], dtype=float64), zeros(1, dtype=torch.int32)
    return torch.fake_quantize_per_tensor_affine(scale, scale, zero_point, -128, 127), 0.1


# Sums in 16 bits


@explains("LayerNormBackward")
def layer_norm_bias_gradient_stalls() -> Pair:
    x = ones(1000, 2, dtype=bfloat16)
    saved, mask = x[:, :1].clone(), [False, False, True]
    return aten.native_layer_norm_backward(x, x, [2], saved, saved, x[0], x[0], mask)[2], 1000


@explains("EmbeddingDenseBackward")
def embedding_gradient_stalls() -> Pair:
    return aten.embedding_dense_backward(
        ones(1000, 1, dtype=bfloat16), zeros(1000).long(), 1, -1, False
    ), 1000


@explains(
    "MaxPool2dWithIndicesBackward MaxPool2dWithMaskBackward MaxPool3dWithArgmaxBackward "
    "AdaptiveMaxPool2dBackward AdaptiveMaxPool3dBackward"
)
def max_pool_gradient_stalls() -> Pair:
    gradient = ones(1, 1, 20, 20, dtype=bfloat16)
    return aten.adaptive_max_pool2d_backward(gradient, gradient[..., :1, :1], gradient.long() * 0), 400


@explains("Addbmm InplaceAddbmm")
def addbmm_rounds_after_each_matrix() -> Pair:
    batch = tensor([256, 1, -256], dtype=bfloat16).view(3, 1, 1)
    return torch.addbmm(batch[0] * 0, batch, torch.ones_like(batch)), 1


@explains("Convolution")
def transposed_convolution_rounds_before_the_bias() -> Pair:
    x, bias = tensor([[[256], [1]]], dtype=bfloat16), tensor([-256], dtype=bfloat16)
    return F.conv_transpose1d(x, ones(2, 1, 1, dtype=bfloat16), bias, dilation=2, output_padding=1)[..., 0], 1


@explains(
    "ReflectionPad1dBackward ReflectionPad2dBackward ReflectionPad3dBackward ReplicationPad1dBackward "
    "ReplicationPad2dBackward ReplicationPad3dBackward"
)
def pad_gradient_rounds_each_sum() -> Pair:
    gradient = tensor([[256, 1, -256]], dtype=bfloat16)
    return aten.replication_pad1d_backward(gradient, gradient[:, :1], [1, 1]), 1


@explains("FlashAttentionUnpaddingScoreGrad")
def attention_gradient_rounds_after_each_block() -> Pair:
    query = zeros(1, 1, 999, 8, dtype=bfloat16)
    value, gradient = query[:, :, :1].clone().requires_grad_(), query.clone()
    gradient[0, 0, [0, 500, 998], 0] = tensor([256, 1, -256], dtype=bfloat16)
    F.scaled_dot_product_attention(query, query[:, :, :1], value).backward(gradient)
    return value.grad[..., 0], 1


@explains("ConvolutionBackward")
def convolution_gradient() -> Pair:
    rest = None, [2, 1], [0, 0], [3, 1], False, [0, 0], 3, [True, False, False]
    inputs = shares(1, 9, 1, 2), shares(1, 39, 2, 12), shares(9, 13, 1, 11)
    return rounded_once(lambda *inputs: aten.convolution_backward(*inputs, *rest)[0], *inputs)


@explains("ConvTbc ConvTbcBackward")
def conv_tbc() -> Pair:
    return rounded_once(torch.conv_tbc, shares(4, 11, 5), shares(2, 5, 3), shares(3))


@explains("AvgPool2dBackward AdaptiveAvgPool2dBackward AdaptiveAvgPool3d AdaptiveAvgPool3dBackward")
def average_pool_gradient() -> Pair:
    return rounded_once(aten._adaptive_avg_pool2d_backward, shares(9, 3, 7, 7), shares(9, 3, 9, 9))


@explains("UnfoldGrad")
def unfold_gradient() -> Pair:
    return rounded_once(lambda gradient: aten.unfold_backward(gradient, [105], 0, 7, 1), shares(99, 7))


# Intermediate results in 16 bits


@explains("Logit")
def logit() -> Pair:
    return rounded_once(torch.logit, tensor([0.49975586], dtype=float16))


@explains("GeluBackwardV2")
def gelu_gradient_of_mixed_dtypes() -> Pair:
    return aten.gelu_backward(ones(6), ones(6, dtype=bfloat16)), aten.gelu_backward(ones(6), ones(6))


@explains("SigmoidBackward LogitGrad GluBackward")
def sigmoid_gradient() -> Pair:
    return rounded_once(aten.sigmoid_backward, *shares(2, 999))


@explains("Softmax")
def softmax_of_a_column() -> Pair:
    return rounded_once(lambda x: x.softmax(0), tensor([[1], [3]], dtype=bfloat16))


@explains("LogSoftmax")
def log_softmax() -> Pair:
    return rounded_once(lambda x: x.log_softmax(1), shares(99, 7))


@explains("BatchNorm")
def batch_norm() -> Pair:
    return rounded_once(lambda x: F.batch_norm(x, None, None, training=True), shares(7, 99))


@explains("Addr InplaceAddr")
def addr() -> Pair:
    return rounded_once(lambda x: x.addr(x[0], x[1], beta=0.5, alpha=-1.5), shares(33, 33))


@explains("NLLLoss NLLLoss2d NLLLoss2dBackward")
def weighted_nll_loss() -> Pair:
    def losses(batches: Any, weight: Any) -> Any:
        return torch.stack([F.nll_loss(each, zeros(7).long(), weight) for each in batches])

    return rounded_once(losses, shares(99, 7, 2), shares(2))


@explains("L1Loss MseLoss SmoothL1Loss SoftMarginLoss BinaryCrossEntropy BinaryCrossEntropyWithLogits KlDiv")
def pointwise_loss() -> Pair:
    return rounded_once(lambda x, target: F.mse_loss(x, target, reduction="none"), *shares(2, 999))


@explains("MseLossBackward SoftMarginLossBackward BinaryCrossEntropyBackward")
def pointwise_loss_gradient() -> Pair:
    return rounded_once(lambda *inputs: aten.mse_loss_backward(*inputs, 1), *shares(3, 999))


@explains("EmbeddingBag")
def mean_of_a_bag() -> Pair:
    return rounded_once(lambda table: F.embedding_bag(torch.arange(7)[None], table), shares(7, 99))


@explains("Arange Linspace LogSpace")
def linspace() -> Pair:
    return torch.linspace(-5, 0.1, 100, dtype=float16), torch.linspace(-5, 0.1, 100).half()


@explains("LinalgCross")
def cross_product() -> Pair:
    return rounded_once(torch.linalg.cross, *tensor([[0, 17, 16], [0, 18, 17]], dtype=bfloat16))


@explains("Dropout DropoutV3")
def dropout_scale() -> Pair:
    return rounded_once(lambda x: torch.native_dropout(x, 0.1, True)[0].max(), full((99,), 3.1875).half())


@explains("UpsampleLinear1d UpsampleBilinear2d UpsampleTrilinear3d UpsampleBicubic2d Resize")
def interpolation_weights() -> Pair:
    row = tensor([[[-2, 1]]], dtype=float16)
    return rounded_once(lambda x: F.interpolate(x, 4, mode="linear", align_corners=True), row)


@explains("GridSampler2D GridSampler3D GridSampler2DBackward GridSampler3DBackward")
def grid_sample() -> Pair:
    images, grid = shares(1, 1, 7, 7, 7), shares(1, 5, 5, 5, 3)
    return rounded_once(lambda *inputs: F.grid_sample(*inputs, align_corners=False), images, grid)


@explains("AffineGrid")
def affine_grid() -> Pair:
    return rounded_once(lambda theta: F.affine_grid(theta, [1, 1, 7, 9], False), shares(1, 2, 3))


# Tensors that are not contiguous, and crashes


@explains("GeluV2")
def gelu_leaves_a_transposed_out_unwritten() -> Pair:
    out = zeros(5, 3, 17).transpose(0, 1)
    return aten.gelu.out(ones(3, 5, 17), out=out), F.gelu(ones(3, 5, 17))


@explains("Matmul")
def matmul_replaces_the_strides_of_out() -> Pair:
    memory = zeros(6)
    torch.matmul(ones(2), ones(2, 3), out=memory[::2])
    return memory, tensor([2.0, 0]).repeat(3)


@explains("Im2colBackward")
def col2im_ignores_the_strides_of_out() -> Pair:
    memory = zeros(1, 2, 2)
    aten.col2im(ones(2, 1), [2, 1], [2, 1], [1, 1], [0, 0], [1, 1], out=memory[..., :1])
    return memory.flatten(), tensor([1.0, 0, 1, 0])


@explains("LayerNormBackward")
def layer_norm_gradient_ignores_strides() -> Pair:
    x, saved, mask = randn(3, 4), ones(3, 1), [True, False, False]
    got, right = (
        aten.native_layer_norm_backward(x, x, [4], each, each, None, None, mask)[0]
        for each in (strided(saved), saved)
    )
    return got, right


@explains("BatchNormBackward FastBatchNormBackward")
def batch_norm_gradient_ignores_strides() -> Pair:
    x, one = randn(2, 4), ones(4)
    got, right = (
        aten.native_batch_norm_backward(x.cos(), x, weight, None, None, one, one, True, 1e-5, [True] * 3)[0]
        for weight in (strided(one), one)
    )
    return got, right


@explains("RReluWithNoise InplaceRReluWithNoise")
def rrelu_ignores_the_strides_of_noise() -> Pair:
    memory = zeros(4)
    aten.rrelu_with_noise(ones(2), memory[::2], 0.1, 0.3, True)
    return memory, tensor([1.0, 0, 1, 0])


@explains("MedianDim NanMedianDim")
def median_of_an_expanded_tensor() -> Pair:
    return tensor([5.0]).expand(3).median(0).values, 5


@explains("BatchNormBackward FastBatchNormBackward")
def batch_norm_gradient_of_an_empty_batch() -> Pair:
    x, one = ones(0, 3), ones(3)
    return aten.native_batch_norm_backward(x, x, *[one] * 5, True, 1e-5, [True] * 3)[2], 0


@explains("CtcLossBackward")
def ctc_gradient_ignores_strides() -> Pair:
    def gradient(targets: Any) -> Any:
        arguments = logs, targets, [5, 5], [3, 3]
        return aten._ctc_loss_backward(ones(2), *arguments, *aten._ctc_loss(*arguments), 0)

    logs, targets = randn(5, 2, 4).log_softmax(2), ones(6).long()
    return gradient(strided(targets)), gradient(targets)


@explains("InplacePut")
def put_adds_in_any_order() -> Pair:
    """torch documents this. The vendor's page promises the same bits each time."""
    torch.set_num_threads(2)
    places, terms = torch.randint(100, (70001,)), randn(70001)
    sums = torch.stack([zeros(100).put_(places, terms, accumulate=True) for _ in range(20)])
    return sums, sums[0]


def outcome_of(reproducer: Reproducer) -> str:
    torch.manual_seed(0)
    got, right = reproducer()
    got, right = torch.broadcast_tensors(got, torch.as_tensor(right, dtype=got.dtype))
    if not (wrong := got != right).any():
        return "NOT SHOWN on this machine"
    first = f"{got[wrong][0].item()} in place of {right[wrong][0].item()}"
    return f"{first} ({int(wrong.sum())} of {wrong.numel()} elements)"


def main() -> None:
    for reproducer, apis in FAULTS.items():
        with ProcessPoolExecutor(1) as child:
            try:
                outcome = child.submit(outcome_of, reproducer).result()
            except BrokenProcessPool:
                outcome = "a crash"
        print(f"{reproducer.__name__}: {outcome}\n   ", *apis)


if __name__ == "__main__":
    main()
