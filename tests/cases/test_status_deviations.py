"""Each deviation excuses its call, and a neighbouring call with the same status still fails."""

import ast
import re

import numpy as np
import pytest
from support import operator_for

from cases.abi.call import DATA_KINDS, LIST_KINDS, Call, Scalar, Tensor, dense_strides
from cases.abi.dtypes import DTYPES
from cases.checks.statuses import conditions

KINDS = {"f": "float", "bf": "bfloat", "i": "int", "u": "uint", "c": "complex", "bool": "bool"}

# A product line, a status and a call. In {a|b}, a is the deviation and b fails.
# A tensor is dtype[shape], with /strides and :format if it has any. A scalar is dtype=value.
TABLE = """
A2  561103 Tril u32[3,1] 0 u32[3,1]/{3,2|2,1}
A2  561103 Tril u32[2,3] 0 u32[2,3]/{8,2|6,2}
A2  561103 Tril u32[2,3] 0 u32[2,3]/{8,2|1,2}
950 561103 {Complex f16[3] f16[3] c32|Complex f32[3] f32[3] c64}[3]/2
{A2|950} 561103 Tril u16[2,3] 0 u16[2,3]/8,2
A2  561000 PowScalarTensor i16=3 i16[2,3] {u64|i64}[2,3]/8,2
A2  161001 MaxDim f32[2,3,4] 2 False f32[2,3] {u64|i64}[2,3]/8,2
A2  561103 Cast f32[3]:NCL 'int32' i32[3]{|:NCL}
A2  561103 Floor {i32[3]:NCL i32|f32[3]:NCL f32}[3]
A2  561103 Round f32[3]{:NCL f32[3]| f32[3]:NCL}
A2  561103 NanToNum i32[3]:NCL 0 0 0 i32[3]{|:NCL}
A2  561103 Real {f32|c64}[3]:NCL f32[3]
A2  561103 ClampMin f32[3]:NCL f32=0 f32[3]{|:NCL}
A2  561103 ClampTensor f32[1,2,3] f32[3] f32[3] f32[1,2,3]:{NCHW|NCL}
A2  0      ClampTensor f32[1,2,3] f32[3] f32[3] f32[1,2,3]:{NCL|NCHW}
A2  561103 Amax f32[{|3}]:NCL (0,) False f32[]
A2  561103 Expand f32[{]:NCL () f32[]|1]:NCL (3,) f32[3]}
A2  0      {Muls|Adds} f32[2,1,1,1,1,1,1,1,3] f32=2 {|f32=1 }f32[2,1,1,1,1,1,1,1,3]
A2  161002 FmodTensor i8[3] {u8|i8}[3] i32[3]
{A2|950} 161002 FmodScalar i8[3] u8=2 i32[3]
{A2|950} 161002 Rsubs i64[3] c64=2 f32=1 c64[3]
950 161002 PowTensorScalar c64[3] f64={1e300|1e30} c64[3]
950 0      NeTensor {u64[3] c64|c64[3] u64}[3] bool[3]
A2  0      InplaceEqTensor c64[{0] c32[0|3] c32[3}]
{INF|TRN} 0 SWhere bool[3] bf16[3] i8[3] f32[3]
A2  0      InplaceHardtanh f32[3] i64={-9223372036854775808|-5} f32=-1e30
A2  0      Stack {c64[3]+u16|u16[3]+c64}[3] 0 c64[2,3]
{950|A2} 0 Cat c64[3]+u16[3] 0 c64[6]
A2  0      InplaceFillDiagonal i32[3,3] {f32|f64}=2147483648 False
A2  561103 SliceV2 f32[4,6] (0,{1|0}) (4,6) (0,1) (1,) f32[4,6]
A2  0      SliceV2 f32[4,6] (0,{0|1}) (4,6) (0,1) (1,) f32[4,6]
A2  0      SliceV2 f32[0] (0,) (1,) (0,) (1,{1|0}) f32[0]
A2  161002 Im2col f32[0,1,1,1] (1,1) (1,1) {(2147483648,0) (1,1) f32[0,1,4294967297|(1,0) (1,1) f32[0,1,3}]
A2  0      Roll i32[0] (1,) (1,) i32[{0|1}]
A2  0      Aminmax f32[3] ({0,1|1,0}) False f32[] f32[]
A2  0      InplaceCumprod f32[3] i64={4294967296|4294967297}
A2  0      ArgMax f32[2,3] 1 False c32[{0|2}]
{950|A2} 161001 MinDim f32[3] 0 False f32[] i16[]
A2  0      GeluBackward {f32|i8}[3] i32[3] f32[3]
A2  0      GeluBackwardV2 f32[3] i32[3] 'none' {f32|f16}[3]
A2  561103 {ScaledMaskedSoftmax NULL bool[1,1,2,32] 1.0 False|Softmax NULL 0} f32[1,1,2,32]
A2  161002 GroupNormBackward {f32[1,2]|NULL} f32[1,2] f32[1] f32[1] NULL 1 2 1 1 (1,0,0) NULL NULL NULL
A2  0      LinalgVectorNorm {i32|c64}[3] f32=2 (0,) False 'float32' f32[]
A2  0      LinalgVectorNorm {f64|c128}[3] f32=2 (0,) False 'float64' f64[]
A2 0 BatchNormBackward f32[2,2] {f32|f16}[2,2] NULL f32[2] f32[2] NULL NULL 0 1. (1,0,0) f16[2,2] NULL NULL
A2  0      BatchNormReduceBackward f32[2,3] f32[2,3] f32[3] {f32|f64}[3] f64[3] 0 0 1 NULL NULL NULL f32[3]
A2  0      RmsNormGrad f32[4] f32[4] f32[1] f32[{4|5}] f32[4] f32[4]
A2  0      AddRmsNorm f16[{0|1},4] f16[{0|1},4] f16[5] 1e-6 f16[{0|1},4] NULL NULL
A2  0      RepeatInterleaveTensor i64[{0|1},2] 0 i64[0]
{950|A2} 0 RepeatInterleaveInt u16[3] 2 6 u16[6]
A2  0      NLLLoss2d f32[1,3,2,2] i64[1,2,2] f32[3] 1 -100 {f64|i32}[1] f32[1]
A2  0      SmoothL1Loss f32[0] f32[0] {1|0} 1.0 f32[2]
A2  0      BinaryCrossEntropyWithLogits {f32|f64}[3] f32[3] f64[3] i32[3] 0 f32[3]
A2  0      BinaryCrossEntropy {f32[0] f32[0]|f32[3] f32[3]} NULL 1 f32[2]
A2  0      AdaptiveMaxPool2d {f32|f64}[1,2,4,4] (2,2) {f32|f64}[1,2,2,2] i64[1,2,2,2]
{950|A2} 0 AdaptiveMaxPool3d f32[1,2,4,4] (2,2,2) f32[1,2,2,2] i32[1,2,2,2]
A2  0      AdaptiveAvgPool3dBackward f64[1,1,1,{1|2}] f64[1,2,2,2] f64[1,2,2,2]
A2  0      MaxUnpool2d {f32[0,1,2,2] i64[0|f32[1,1,2,2] i64[1},1,2,2] (2,2) f32[3]
A2  0      Einsum f32[2]+f32[3] {'i,j->ij'|'i,j->ji'} f32[2,3]
"""


def dtype_in(text):
    kind, bits = re.match(r"([a-z]+)(\d*)", text).groups()
    return KINDS[kind] + bits


def tensor_in(text):
    shape, strides, format = re.search(r"\[(.*)\]/?([\d,]*):?(\w*)", text).groups()
    shape, strides = (tuple(map(int, filter(None, each.split(",")))) for each in (shape, strides))
    storage = np.ones(100, DTYPES[dtype_in(text)].numpy)
    return Tensor(dtype_in(text), shape, strides or dense_strides(shape), 0, storage, format or "ND")


def argument_in(text, kind):
    if text == "NULL":
        return None
    if kind in DATA_KINDS:
        return tuple(map(tensor_in, text.split("+"))) if kind in LIST_KINDS else tensor_in(text)
    value = ast.literal_eval(text.rpartition("=")[2])
    return Scalar.of(dtype_in(text), value) if kind == "scalar" else value


def verdict_of(row):
    line, status, name, *texts = row.split()
    operator = operator_for(f"aclnn{name}", line=line, docs="9.1")
    params = zip(operator.signature.params, texts, strict=True)
    call = Call(operator.signature, {name: argument_in(text, kind) for (name, kind), text in params})
    return operator.expectation(call).verdict(int(status))


@pytest.mark.parametrize("row", TABLE.strip().splitlines())
def test_a_deviation_excuses_its_call_and_not_the_neighbour(row):
    both = (re.sub(r"\{(.*?)\|(.*?)\}", choice, row) for choice in (r"\1", r"\2"))
    assert list(map(verdict_of, both)) == ["deviation", "fail"]


def test_a_wrong_shape_may_be_reported_before_a_null_alpha():
    assert verdict_of("A2 161002 InplaceAdd f32[3] f32[2,3] NULL") == "pass"
    assert verdict_of("A2 161002 InplaceAdd f32[2,3] f32[3] NULL") == "fail"


def test_the_conditions_can_change_an_operand_called_shape():
    operator = operator_for("aclnnConfusionTranspose", line="950", docs="9.1")
    assert {*conditions(operator)["twos/shape"]()["shape"]} == {2}
