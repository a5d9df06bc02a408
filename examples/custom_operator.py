"""Three operators of your own. Try: aclnn-conform certify --operators custom_operator.py

To test your kernels, install them, and add --backend aclnn.
"""

import mpmath
import numpy as np

from conformance import elementwise_operator, operator
from conformance.declare import Axis

FLOATS = ["float16", "bfloat16", "float32"]


# With a generated header, write header="aclnn_my_gelu.h" in place of the prototype.
@elementwise_operator("aclnnMyGelu(const aclTensor *x, aclTensor *out)", dtypes=FLOATS)
def gelu(x):
    return x * mpmath.erfc(-x / mpmath.sqrt(2)) / 2


# `numpy=` is what the default backend runs. Without it, that backend rounds the reference.
@elementwise_operator(
    "aclnnMyHypot(const aclTensor *x, const aclTensor *y, aclTensor *out)",
    dtypes=FLOATS,
    ulp=2,
    broadcasts=True,
    numpy=np.hypot,
)
def hypot(x, y):
    return mpmath.inf if mpmath.isinf(x) or mpmath.isinf(y) else mpmath.sqrt(x * x + y * y)


def softmax_in_float32(x, dim):
    powers = np.exp(x - x.max(dim, keepdims=True))
    return powers * (1 / powers.sum(dim, keepdims=True))


# No tolerance is stated. The suite derives each result's error bound from the formula.
@operator(
    "aclnnMySoftmax(const aclTensor *x, int64_t dim, aclTensor *out)",
    dtypes=FLOATS,
    x="*shape",
    dim=Axis("shape"),
    out="*shape",
    numpy=softmax_in_float32,
)
def softmax(x, dim):
    powers = np.exp(x - x.max(dim, keepdims=True))
    return powers / powers.sum(dim, keepdims=True)
