"""The ids of the standard level, and a digest of its calls, in the form in which the tests freeze them."""

import hashlib

from cases.abi.products import Target
from cases.checks.listing import checks_of
from cases.inputs.randomness import Stream
from cases.operators.registry import Catalogue, Registry
from cases.pages.releases import bundled


def operators(selection):
    registry = Registry(Catalogue(), bundled("9.1"), Target("A2", "9.1"))
    apis = registry.catalogue.apis_of(registry.catalogue.selected(selection))
    return [registry[api] for api in apis if not registry.reason_not_to_test(api)]


def check_ids():
    return [check.id for operator in operators(["all"]) for check in checks_of(operator, "standard")]


def digest_of_calls(operator, ids):
    digest = hashlib.sha256()
    for check in (each for each in checks_of(operator, "standard") if each.id in ids):
        for call in check.calls(Stream(0, check.id)):
            digest.update(f"{check.id} {call}".encode())
            for tensor in call.tensors.values():
                digest.update(tensor.storage.view("u1"))
    return digest.hexdigest()[:16]
