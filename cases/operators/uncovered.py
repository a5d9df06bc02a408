"""Says why an entry point of the pages has no record."""

from __future__ import annotations

from collections import defaultdict

from cases.abi.dtypes import DTYPES
from cases.abi.products import DOCS
from cases.abi.promise import Promise
from cases.operators.registry import Catalogue
from cases.pages.releases import Pages

_PRIVATE_FORMAT = "they need a private format, such as NZ"
_LOW_BIT = "they need 8-bit or 4-bit dtypes"
# What the pages' facts do not show. The names are without aclnn.
_LISTED = {
    "the vendor has deprecated them": "BatchMatmulQuant WeightQuantBatchMatmul",
    _PRIVATE_FORMAT: """
        MatmulCompress MatmulCompressDequant MlaProlog NpuFormatCast TransConvolutionWeight
        TransMatmulWeight""",
    _LOW_BIT: "ConvertWeightToINT4Pack FlatQuant FlatQuantV2",
    "the page does not define the result": """
        AdvanceStep AdvanceStepV2 ApplyAdamWQuant CIoU HansDecode HansEncode Rasterizer SilentCheck
        SilentCheckV2""",
}
_WITHOUT_A_PAGE = """
    DequantRopeQuantKvcache FFN FFNV2 FFNV3 GroupedMatmul GroupedMatmulAdd GroupedMatmulFinalizeRoutingV2
    GroupedMatmulFinalizeRoutingV3 GroupedMatmulSwigluQuant GroupedMatmulSwigluQuantWeightNZ GroupedMatmulV2
    GroupedMatmulV3 GroupedMatmulV4 GroupedMatmulV5 GroupedMatmulWeightNz MoeComputeExpertTokens
    MoeFinalizeRouting MoeFinalizeRoutingV2 MoeFinalizeRoutingV2Grad MoeGatingTopKSoftmax
    MoeGatingTopKSoftmaxV2 MoeInitRouting MoeInitRoutingQuant MoeInitRoutingQuantV2 MoeInitRoutingV2
    MoeInitRoutingV2Grad MoeTokenPermute MoeTokenPermuteGrad MoeTokenPermuteWithEp MoeTokenPermuteWithEpGrad
    MoeTokenPermuteWithRoutingMap MoeTokenPermuteWithRoutingMapGrad MoeTokenUnpermute MoeTokenUnpermuteGrad
    MoeTokenUnpermuteWithEp MoeTokenUnpermuteWithEpGrad MoeTokenUnpermuteWithRoutingMap
    MoeTokenUnpermuteWithRoutingMapGrad RopeWithSinCosCache"""
REASONS = {f"aclnn{name}": reason for reason, names in _LISTED.items() for name in names.split()}


def _needs_low_bits(promise: Promise) -> bool:
    """Whether a tensor that must be given has only such dtypes, on every product line."""
    listed: dict[str, set[str]] = defaultdict(set)
    for fact in promise.facts:
        for name in fact.params if fact.kind in ("dtypes", "more-dtypes") else ():
            listed[name].update(fact.values)
    return any(each and each.isdisjoint(DTYPES) and "Optional" not in name for name, each in listed.items())


def reason_for(api: str, pages: Pages) -> str:
    if not (promise := pages.promise(api)):
        return "the page is a placeholder, or gives no prototype that can be read"
    kinds = promise.signature.kinds
    shown = {
        "their pages stand only under experimental/": "experimental" in promise.page.split("/"),
        "the page lists no product that supports them": not any(promise.supported.values()),
        "they need several cards": any(kinds.get(name) == "string" for name in ("group", "groupEp")),
        _PRIVATE_FORMAT: "Nz" in api,
        _LOW_BIT: _needs_low_bits(promise),
    }
    return REASONS.get(api) or next(filter(shown.get, shown), "no reference is written yet")


def uncovered(catalogue: Catalogue, pages: Pages) -> list[str]:
    named = _WITHOUT_A_PAGE.split() if "ops-transformer" in pages.libraries or pages.name == DOCS[0] else []
    return sorted({*pages.apis, *(f"aclnn{name}" for name in named)} - catalogue.record_of.keys())
