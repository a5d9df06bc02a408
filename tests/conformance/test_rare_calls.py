"""The NumPy backend passes the rare calls that only the standard level sends."""

import pytest

import conformance
from tests.support import faults

pytestmark = pytest.mark.system


@pytest.mark.parametrize(
    "op",
    [
        "aclnnRoiAlign",
        "aclnnUniqueDim",
        "aclnnTopKTopPSampleV2",
        "aclnnUpsampleNearestExact2dBackward",
        "aclnnMaxUnpool3dBackward",
    ],
)
def test_empty_and_strided_tensors_pass(op):
    run = conformance.certify(op=op, dtype="float32", level="standard")
    assert any("status/crossed" in result.id for result in run.records)
    assert faults(run) == set()
