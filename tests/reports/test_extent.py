"""The magnitudes at which a fault was seen."""

import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from conformance.judging.magnitudes import parts_of
from reports.schema.extent import MOST_PARTS, Part
from reports.schema.records import check_name


@given(st.lists(st.floats(allow_nan=False), min_size=1, max_size=30))
def test_a_few_separate_parts_hold_every_magnitude(values):
    parts = parts_of(np.array(values), None)
    assert len(parts) <= MOST_PARTS and all(a.high < b.low for a, b in itertools.pairwise(parts))
    assert all(any(part.low <= abs(value) <= part.high for part in parts) for value in values)


def test_each_part_has_its_own_largest_error():
    values, errors = np.array([-20, 1e-4, 21, 1.5e-4]), np.array([900.0, 5, 700, 7])
    assert parts_of(values, 900, errors) == [Part(1e-4, 1.5e-4, 7), Part(20, 21, 900)]


@pytest.mark.parametrize(
    ("id", "name"),
    [
        ("aclnnExpm1/layout/float16-float32/ranks", "layout/ranks"),
        ("aclnnAdd/status/crossed/axis-of-0", "status/crossed/axis-of-0"),
        ("aclnnAdd/fuzz/round-3", "fuzz/round"),
        ("aclnnAdd/case/float32/a.csv/small", "case/a.csv/small"),
        ("aclnnAdd/value/float32/dump", "judge/dump"),
    ],
)
def test_a_checks_name_is_the_same_for_every_entry_point_and_dtype(id, name):
    assert check_name(id) == name
