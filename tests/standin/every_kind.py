"""An entry point that takes every kind of parameter, and accepts only the arguments of `call()`."""

import numpy as np

from cases.abi.call import PARAM_INVALID, SUCCESS, Call, Scalar, Signature, Tensor


def _tensor(*values):
    return Tensor("float32", (len(values),), (1,), 0, np.float32(values))


def _arguments():
    return [
        ("x", "in", _tensor(1, 2)),
        ("biasOptional", "in", None),
        ("items", "list", (_tensor(3), _tensor(4, 5))),
        ("itemsRef", "list_inout", (_tensor(6, 7), _tensor(8))),
        ("alpha", "scalar", Scalar("int16", -3)),
        ("factors", "scalars", (Scalar("float32", 0.5), Scalar("int64", 2**40), Scalar("bool", True))),
        ("sizes", "ints", (-(2**63), 7)),
        ("noSizes", "ints", ()),
        ("scales", "floats", (0.25, -np.inf, np.nan, -0.0)),
        ("mask", "bools", (True, False, True)),
        ("layout", "string", 'none", exit(0)); /* \\\n??/ {0} {{ 1 }} \x01\u00e91\u2028\\'),
        ("noText", "string", ""),
        ("modeOptional", "string", None),
        ("dim", "int", -(2**63)),
        ("count", "int32", -5),
        ("cubeMathType", "int8", -128),
        ("seed", "uint64", 2**64 - 1),
        ("p", "float", 0.75),
        ("eps", "double", 1e-300),
        ("keep", "bool", True),
        ("dtype", "dtype", "bfloat16"),
        ("xRef", "inout", _tensor(9)),
        ("outOptional", "out", None),
        ("outs", "list_out", (_tensor(0, 1),)),
    ]


SIGNATURE = Signature("aclnnEveryKind", tuple((name, kind) for name, kind, _ in _arguments()))


def call():
    return Call(SIGNATURE, {name: value for name, _, value in _arguments()})


def serve(received):
    """It doubles the list that it updates in place."""
    if str(received) != str(call()):
        return PARAM_INVALID
    for tensor in received["itemsRef"]:
        tensor.view()[...] *= 2
    return SUCCESS
