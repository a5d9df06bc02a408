"""One record per operator."""

from __future__ import annotations

import math

from cases.abi.call import Signature
from cases.abi.dtypes import COMPLEX, FLOATS, INTEGERS
from cases.abi.products import DOCS, Docs
from cases.errors import UsageError
from cases.families.base import Operator
from cases.families.circular_pad import CircularPad
from cases.families.prod import Prod
from cases.families.prod_dim import ProdDim
from cases.families.unary import Elementwise, unary_signatures
from oracles.formats import FORMATS
from oracles.functions import EXP2, EXPM1, LOG1P

# Letters stand for 950, A3, A2, 200I, INF and TRN.
_ALL_BUT_200I: dict[Docs, str] = {"seed": "??Y?YY", "8.5": "?YY???", "9.0": "YYYNYY", "9.1": "YYYNYY"}
_A3_AND_A2: dict[Docs, str] = {"seed": "NYYNNN", "8.5": "?YY???", "9.0": "NYYNNN", "9.1": "NYYNNN"}


def _exponent_edges(dtype: str) -> list[float]:
    """The powers of two at which a result overflows, turns subnormal, and rounds to zero."""
    fmt = FORMATS[dtype]
    return [math.log2(fmt.largest), fmt.emax + 1, -fmt.emin, fmt.precision - fmt.emin]


_RECORDS = (
    Elementwise(
        name="expm1",
        page="math/expm1/docs",
        signatures=unary_signatures("Expm1"),
        lines=_ALL_BUT_200I,
        dtypes_only_for_a3=("8.5",),
        function=EXPM1,
        inputs=("float16", "bfloat16", "float32", "int64", "bool"),
        edges=lambda dtype: [
            k * math.log(2) for k in (*_exponent_edges(dtype), FORMATS[dtype].precision + 1)
        ],
        checks_out_dtype=False,
        documents_rank_limit=False,
    ),
    Elementwise(
        name="log1p",
        page="math/log1p/docs",
        signatures=unary_signatures("Log1p"),
        lines={"seed": "YYYNYY", "8.5": "YYY???", "9.0": "YYYNYY", "9.1": "YYYNYY"},
        function=LOG1P,
        inputs=(*FLOATS, *INTEGERS, "bool"),
        compute=lambda source, out: source if source in FLOATS else out,
        edges=lambda dtype: [
            2.0 ** -FORMATS[dtype].precision,
            2.0 ** FORMATS[dtype].precision,
            FORMATS[dtype].largest,
        ],
        documents_format_error=True,
        documents_rank_0=("9.0", "9.1"),
        deterministic_in=DOCS,
    ),
    Elementwise(
        name="exp2",
        page="math/pow/docs",
        signatures=unary_signatures("Exp2"),
        lines={"seed": "??YY?Y", "8.5": "?YY???", "9.0": "YYYYNY", "9.1": "YYYYNY"},
        function=EXP2,
        inputs=(*FLOATS, *INTEGERS, "bool"),
        more_outputs={"seed": COMPLEX},
        compute=lambda source, out: source if source in ("float16", "float64") else "float32",
        edges=_exponent_edges,
        checks_out_dtype=False,
    ),
    Prod(
        name="prod",
        page="math/reduce_prod/docs",
        signatures=(Signature("aclnnProd", (("self", "in"), ("dtype", "dtype"), ("out", "out"))),),
        lines=_ALL_BUT_200I,
        dtypes_only_for_a3=("8.5",),
    ),
    CircularPad(
        name="circular_pad2d",
        page="conversion/circular_pad/docs",
        signatures=(Signature("aclnnCircularPad2d", (("self", "in"), ("padding", "ints"), ("out", "out"))),),
        lines=_A3_AND_A2,
        ranks=range(3, 5),
        axes=2,
        deterministic_in=DOCS,
        omits_same_rank=("9.0",),
    ),
    ProdDim(
        name="prod_dim",
        page="math/reduce_prod/docs",
        signatures=(
            Signature(
                "aclnnProdDim",
                (("self", "in"), ("dim", "int"), ("keepDim", "bool"), ("dtype", "dtype"), ("out", "out")),
            ),
        ),
        lines=_ALL_BUT_200I | {"seed": _ALL_BUT_200I["9.1"]},
        dtypes_only_for_a3=("8.5",),
        by_default=False,
    ),
    # Its page gives 9088 as the 16-bit width limit, which we take for a misprint of the 2d form's 49088.
    CircularPad(
        name="circular_pad3d",
        page="conversion/circular_pad/docs",
        signatures=(Signature("aclnnCircularPad3d", (("self", "in"), ("padding", "ints"), ("out", "out"))),),
        lines=_A3_AND_A2,
        ranks=range(4, 6),
        axes=3,
        by_default=False,
    ),
)

OPERATORS: dict[str, Operator] = {operator.name: operator for operator in _RECORDS}
SIGNATURES = {signature.api: signature for operator in _RECORDS for signature in operator.signatures}
OPERATOR_OF: dict[str, Operator] = {
    signature.api: operator for operator in _RECORDS for signature in operator.signatures
}


def _plain(name: str) -> str:
    return name.strip().lower().replace("_", "").replace("-", "").removeprefix("aclnn")


def find_signature(name: str) -> Signature | None:
    """By entry point or operator name, in any case, with or without the aclnn prefix."""
    return next((signature for api, signature in SIGNATURES.items() if _plain(api) == _plain(name)), None)


def parse_operator(name: str) -> str:
    signature = find_signature(name)
    if signature is None:
        raise UsageError(f"unknown operator {name!r}; choose from {', '.join(OPERATORS)}")
    return OPERATOR_OF[signature.api].name
