"""Factorizations, solutions and distances."""

from __future__ import annotations

from cases.abi.call import Call
from conformance.backends.torch.form import FRESH_OUT, TorchForm, aten
from conformance.backends.torch.forms.building import built


def _broadcasts_too_much(call: Call) -> str:
    a, b, dim = call["self"].shape, call["other"].shape, call["dim"]
    fits = len(a) == len(b) and a[dim:][:1] == b[dim:][:1]
    return "" if fits else "a cross product that broadcasts along dim, or adds an axis"


_GRAPH = "an order up to 2, for which torch_npu may run a graph operator"
_QR = "torch.linalg.qr({0}, ('reduced', 'complete', 'r')[{1}])"
FORMS = {
    "LinalgQr": built("a, mode", "torch.linalg.qr(a, ('reduced', 'complete', 'r')[mode])", _QR),
    "Qr": built("a, some", "torch.linalg.qr(a, 'reduced' if some else 'complete')"),
    "Svd": built(
        "a, full, with_vectors",
        "(lambda u, sigma, vh: (sigma, u, vh.mH)[: 3 if with_vectors else 1])(*torch.linalg.svd(a, full))",
        "(lambda u, sigma, vh: (sigma, u, vh.mT))(*torch.linalg.svd({0}, {1}))",
        unless=lambda call: "" if call["computeUV"] else FRESH_OUT,
    ),
    "LinalgCholesky": built(
        "a, upper", "[torch.linalg.cholesky(a, upper=upper)]", "torch.linalg.cholesky({0}, upper={1})"
    ),
    "Inverse": built("a", "[torch.inverse(a)]", "torch.inverse({0}, out={out})"),
    "TriangularSolve": aten("triangular_solve"),
    "Slogdet": built("a", "torch.slogdet(a)", "torch.slogdet({0})"),
    "Logdet": TorchForm("torch.logdet({0})", reaches_aclnn=False),
    "Cdist": built(
        "x1, x2, p, mode", "[torch.ops.aten.cdist(x1, x2, p, mode)]", "torch.ops.aten.cdist({all})"
    ),
    "CdistBackward": built(
        "g, x1, x2, cdist, p",
        "[torch.ops.aten._cdist_backward(g, x1, x2, p, cdist)]",
        "torch.ops.aten._cdist_backward({0}, {1}, {2}, {4}, {3})",
        unless=lambda call: "" if call["p"] > 2 else _GRAPH,
    ),
    "Pdist": built("x, p", "[torch.pdist(x, p)]", "torch.pdist({all})"),
    "PdistForward": built("x, p", "[torch.pdist(x, p)]"),
    "LinalgCross": TorchForm("torch.linalg.cross({0}, {1}, dim={2}, out={out})", unless=_broadcasts_too_much),
    "Trace": built(
        "x", "[torch.trace(x if x.is_floating_point() or x.is_complex() else x.long())]", "torch.trace({0})"
    ),
    "Norm": aten("norm.out", "out", unless=lambda call: "" if len({*call.dtypes}) == 1 else FRESH_OUT),
}
