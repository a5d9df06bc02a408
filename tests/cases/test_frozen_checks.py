"""Check ids never go away, and those of the default operators send the very calls that they always did."""

import lzma
from pathlib import Path

import frozen
import pytest

DIGESTS = {
    "aclnnExpm1": "d0faef2172705f81",
    "aclnnInplaceExpm1": "2954b8f5e2c930a4",
    "aclnnLog1p": "1b439b1566f7edff",
    "aclnnInplaceLog1p": "e210a63f57e8b12b",
    "aclnnExp2": "7a0ae72ebac0af41",
    "aclnnInplaceExp2": "58a869ee033a4ff1",
    "aclnnProd": "23901b3eddbf14b7",
    "aclnnCircularPad2d": "fa05ac4e206a68ec",
}


@pytest.fixture(scope="module")
def released():
    packed = Path(__file__).with_name("released_check_ids.txt.xz").read_bytes()
    return set(lzma.decompress(packed).decode().split("\n"))


@pytest.mark.system
def test_every_released_check_id_still_exists(released):
    assert released - set(frozen.check_ids()) == set()


@pytest.mark.system
@pytest.mark.parametrize("api", DIGESTS)
def test_a_default_operator_gets_the_same_calls(api, released):
    (operator,) = (each for each in frozen.operators([]) if each.api == api)
    assert frozen.digest_of_calls(operator, released) == DIGESTS[api]
