"""The operators of lists: each item is held to the record of one tensor."""

import numpy as np
import pytest
from support import compiled, exit_code, faults, finding_files, judged, operator_for, specimen

from cases.abi.call import Scalar
from cases.abi.products import Target
from cases.inputs.layouts import place_output
from cases.inputs.randomness import Stream

A2 = Target("A2", "9.1")
ITEMS = (np.float32([[1, 4], [9, 16]]), np.float32([]), np.float32(25)[...], np.float32([36, 49, 64]))
TINY = ["--op", "aclnnForeachDivScalarList", "--docs", "9.1", "--level", "tiny", "--dtype", "float32"]


def foreach(name, line="A2"):
    return operator_for(f"aclnnForeach{name}", line=line, docs="9.1")


@pytest.mark.parametrize(("steps", "wrong"), [(3, []), (4, ["out[2]"])])
def test_an_item_has_the_ulp_limit_of_its_record(steps, wrong):
    results = [np.array(np.sqrt(each)) for each in ITEMS]
    results[2].view(np.int32)[...] += steps
    judgement = judged(foreach("Sqrt").build(("float32",) * 2, (ITEMS,)), *results, target=A2)
    assert [fault.tensor for fault in judgement.faults] == wrong


@pytest.mark.parametrize(("used", "fails"), [([2, 3, 4, 5], False), ([2, 3, 4, 4], True)])
def test_each_item_has_its_own_scalar(used, fails):
    call = foreach("AddcmulScalarList").build(
        ("float32",) * 5, (ITEMS, ITEMS, ITEMS, np.float32([2, 3, 4, 5]))
    )
    results = [np.array(x + k * x * x) for x, k in zip(ITEMS, used, strict=True)]
    assert bool(judged(call, *results, target=A2).faults) == fails


@pytest.mark.parametrize(
    ("mode", "right"),
    [(1, [0, 2, -2, 2]), (4, [1, 2, -3, 2]), (6, [1, 1, -3, 3]), (7, [0.5, 0.5, -0.5, 0.25])],
)
def test_the_rounding_modes(mode, right):
    x = np.float32([0.5, 1.5, -2.5, 2.25])
    call = foreach("RoundOffNumberV2").build(("float32", "float32", "int8"), ((x,), Scalar("int8", mode)))
    assert not judged(call, np.float32(right), target=A2).faults
    assert judged(call, np.floor(x), target=A2).faults


@pytest.mark.parametrize(
    ("line", "lists", "scalar", "statuses"),
    [
        ("A2", "float16", "float32", [161002]),
        ("950", "float16", "float32", [0]),
        ("950", "float32", "float16", [161002]),
        ("A2", "bfloat16", "float64", [0]),
        ("A2", "int32", "float32", [161002]),
    ],
)
def test_the_scalars_dtype_goes_with_the_lists(line, lists, scalar, statuses):
    operator = foreach("AddScalarV2", line)
    assert operator.expectation(operator.plain_call((lists, lists, scalar))).documented == statuses


@pytest.mark.parametrize(("name", "status"), [("AddScalar", 561002), ("AddScalarV2", 161002)])
def test_only_an_output_without_room_is_an_error(name, status):
    operator = foreach(name)
    calls = (operator.plain_call().with_tensors({"out[1]": place_output("float32", (n,))}) for n in (5, 6, 7))
    assert [operator.expectation(call).documented for call in calls] == [[status], [0], []]


@pytest.mark.parametrize(("name", "longest"), [("Sqrt", 50), ("Norm", 256)])
def test_lists_reach_the_limit_and_mix_ranks_and_empty_items(name, longest):
    operator = foreach(name)
    lists = [each[0] for each in operator.inputs.shape_problems(operator.plain_typing, Stream(1))]
    assert {1, longest} <= {*map(len, lists)} <= {*range(longest + 1)}
    assert any(len({x.ndim for x in each}) > 2 and not all(x.size for x in each) for each in lists)


@pytest.mark.system
def test_the_fuzzer_shrinks_a_list_to_one_element(cli):
    backend = ["--backend", specimen("aclnnForeachAddcmulScalarList-wrong-value")]
    flags = ["--op", "aclnnForeachAddcmulScalarList", "--docs", "9.1", "--time", 1, "--seed", 1]
    run = cli("fuzz", *flags, *backend).run
    assert run.finding_records
    for finding in run.finding_records:
        call = finding.calls[-1].load()
        assert finding.confirmed and len(call["x1"]) == 1 and call.input.size == 1, str(call)


def test_accuracy_counts_the_elements_of_every_item(cli):
    run = cli("accuracy", "--backend", "numpy", *TINY).run
    assert not faults(run) and {*run.accuracy.api} == {"aclnnForeachDivScalarList"}


@pytest.mark.system
def test_a_finding_replays_through_ctypes_and_as_cpp(cli, make_home):
    homes = make_home(version="9.1.0", specimen="foreach-one-scalar"), make_home(version="9.1.0")
    runs = [cli("certify", "--backend", f"aclnn:home={home}", *TINY).run for home in homes]
    assert faults(runs[0]) and not faults(runs[1])
    assert len(runs[0].finding_records[0].calls[-1].load()["x"]) == 2
    ticket = compiled(cli, finding_files(runs[0])[0], homes[1])
    assert [exit_code(ticket, home) for home in homes] == [1, 0]
