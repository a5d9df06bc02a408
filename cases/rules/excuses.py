"""Where the vendor's documents or torch's definition excuse a wrong value. Anywhere else it fails."""

from __future__ import annotations

from cases.abi.call import Call, is_named
from cases.abi.dtypes import DTYPES
from cases.abi.products import Target
from cases.rules import deviations
from cases.rules.deviations import Deviation
from oracles.formats import FLOAT32

FLUSHING_OPERATORS = (
    "Exp Exp2 Expm1 Log Log2 Log10 Log1p Sqrt Rsqrt Reciprocal Tan Sinc Asin Acos Atan Sinh Cosh Tanh "
    "Asinh Acosh Atanh Erf Erfc Lgamma Digamma Div Divs DivMod DivMods FloorDivide FloorDivides "
    "Sigmoid Silu Swish Gelu GeluV2 FastGelu Mish Elu Celu Selu Softplus LogSigmoid LogSigmoidForward Logit "
    "Erfinv Glu SwiGlu GeGlu GeGluV3 GeluMul ClippedSwiglu GluBackward LogitGrad "
    "RemainderTensorTensor RemainderTensorScalar RemainderScalarTensor FmodTensor FmodScalar Addcdiv "
    "PowTensorTensor PowTensorScalar PowScalarTensor Atan2 XLogYTensor XLogYScalarSelf XLogYScalarOther "
    "Xlog1py LogAddExp LogAddExp2 LogSumExp ReduceLogSum Std StdMeanCorrection "
    "ForeachExp ForeachExpm1 ForeachLog ForeachLog2 ForeachLog10 ForeachLog1p ForeachSqrt ForeachReciprocal "
    "ForeachTan ForeachAsin ForeachAcos ForeachAtan ForeachSinh ForeachCosh ForeachTanh ForeachSigmoid "
    "ForeachErf ForeachErfc ForeachDivList ForeachDivScalar ForeachDivScalarV2 ForeachDivScalarList "
    "ForeachAddcdivList ForeachAddcdivScalar ForeachAddcdivScalarV2 ForeachAddcdivScalarList ForeachPowList "
    "ForeachPowScalar ForeachPowScalarV2 ForeachPowScalarList ForeachPowScalarAndTensor"
)
"""Their formulas need the instruction Exp, Ln, Sqrt or Div."""


def counted_as(
    mistake: Deviation, call: Call, target: Target, largest_input: float | None = None
) -> Deviation:
    """`largest_input` is the largest magnitude of the first input at the wrong elements, if that is known."""
    if mistake is deviations.SUBNORMAL_LOST and _instruction_flushes(call, target, largest_input):
        return deviations.FLUSHED if target.line == "950" else deviations.FLUSHED_BEFORE_950
    if mistake is deviations.NAN_LOST and target.saturating:
        return deviations.NAN_SKIPPED
    if mistake is deviations.NAN_LOST and call.api == "aclnnCummin" and target.line == "950" and target.aclnn:
        return deviations.CUMMIN_SKIPS_NAN
    if mistake is deviations.COMPUTE_RANGE and (not target.aclnn or len(set(call.signature.typed)) > 2):
        return deviations.PROMOTED_RANGE
    if mistake is deviations.SCALAR_NARROWED and not target.aclnn:
        return deviations.SCALAR_PROMOTED
    return mistake


def _instruction_flushes(call: Call, target: Target, largest_input: float | None) -> bool:
    """These instructions run in float32, in which every float16 is a normal number."""
    inputs = {DTYPES[tensor.dtype].component for tensor in call.inputs.values()}
    if not target.aclnn or not is_named(call.api, FLUSHING_OPERATORS) or "float64" in inputs:
        return False
    if DTYPES[call.output.dtype].component == "float16":
        return largest_input is not None and 0 < largest_input < FLOAT32.smallest_normal
    return inputs != {"float16"}
