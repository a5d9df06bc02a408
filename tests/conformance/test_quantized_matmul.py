"""The quantized matrix products, the tiles of FRACTAL_NZ and the 8-bit floats."""

import itertools
import pickle

import numpy as np
import pytest
import standin
from support import compiled, exit_code, faults, finding_files, long, operator_for, specimen

from cases.abi.dtypes import DTYPES, EIGHT_BIT_FLOATS, convert
from cases.abi.stored import StoredCall, StoredTensor
from cases.checks.listing import checks_of
from cases.errors import UsageError
from cases.inputs.layouts import DENSE, VIEWS, in_format, place
from cases.inputs.randomness import Stream
from cases.operators.quantized_matmul_parts import packed, unpacked
from oracles.bounds import Arithmetic, Value

ON_950 = ["--docs", "9.1", "--soc", "950"]


@pytest.mark.parametrize(("dtype", "width"), [("float16", 16), ("int8", 32), ("int32", 2)])
@pytest.mark.parametrize("transposed", [False, True])
def test_each_element_lies_where_the_pages_put_it(dtype, width, transposed):
    """They give (n1, k1, k0, n0), and (k1, n1, n0, k0) for a transposed matrix."""
    values = convert(Stream("tiles").below(100, 2 * 19 * 37).reshape(2, 19, 37) + 1, dtype)
    tensor = in_format(place(dtype, values, VIEWS["transposed"] if transposed else DENSE), "FRACTAL_NZ")
    rows, columns = (37, 19) if transposed else (19, 37)
    assert tensor.storage_shape == (2, -(-columns // width), -(-rows // 16), 16, width)
    tiles = tensor.storage.reshape(tensor.storage_shape)
    for b, k, n in itertools.product(*map(range, values.shape)):
        row, column = (n, k) if transposed else (k, n)
        assert tiles[b, column // width, row // 16, row % 16, column % width] == values[b, k, n]
    assert np.count_nonzero(tiles) == values.size and (tensor.view() == values).all()


def test_packed_values_have_the_bits_that_the_pages_give():
    assert packed(np.float32([1 + 2**-10 + 2**-11]), np.array([-300.0])).tolist() == [
        0x3F802000 | 1 << 46 | 0x100 << 37
    ]
    word = np.array([[0x76A1_0F98]], np.int32)
    assert unpacked(word).tolist() == [[-8, -7, -1, 0, 1, -6, 6, 7]]
    floats = unpacked(Value.of(word.view(np.float32), Arithmetic()))
    assert floats.centre.tolist() == [[0, -0.5, -6, 0, 0.5, -1, 4, 6]]


def test_tiles_of_8_bit_floats_survive_storing_and_pickling():
    operator = operator_for("aclnnQuantMatmulWeightNz", line="950", docs="9.1")
    call = operator.plain_call(operator.typing_for("float8_e4m3fn"), (3, 70))
    assert call["x2"].tiled and call["x2Scale"].dtype == "float8_e8m0fnu"
    stored = StoredCall.model_validate_json(StoredCall.of(call).model_dump_json())
    for copy in (stored.load(), pickle.loads(pickle.dumps(call))):
        assert copy.descriptors == call.descriptors
        assert all(copy[name].view().tobytes() == each.view().tobytes() for name, each in call.inputs.items())
    with pytest.raises(UsageError, match="not the tiles"):
        StoredTensor.of(call["x1"]).model_copy(update={"tiled": True}).load()


@pytest.mark.parametrize("api", ["aclnnExpm1", "aclnnCast"])
def test_an_operator_without_modes_is_sent_no_8_bit_float(api):
    operator = operator_for(api, line="950", docs="9.1")
    typings = [check.typing for check in checks_of(operator, "standard")] + operator.typings_around("float16")
    assert EIGHT_BIT_FLOATS.keys().isdisjoint([*DTYPES, *itertools.chain(*typings)])


@pytest.mark.parametrize(
    ("api", "line"),
    [
        ("aclnnQuantMatmulV5", "950"),
        ("aclnnWeightQuantBatchMatmulV2", "950"),
        *(long("aclnnQuantMatmulV5", line) for line in ("A2", "INF")),
    ],
)
def test_the_smoke_level_sends_every_mode(api, line):
    operator = operator_for(api, line=line, docs="9.1")
    checks = (check for check in checks_of(operator, "smoke") if check.name == "modes")
    assert {call.typing for check in checks for call in check.calls(Stream(check.id))} == {
        *operator.mode_typings
    }


def certified(cli, make_home, api, dtype, **options):
    home = make_home(version="9.1.0", soc="Ascend950PR_9579", **options)
    level = ["--level", "smoke", "--dtype", dtype]
    return cli("certify", "--backend", f"aclnn:home={home}", "--op", api, *level).run, home


@pytest.mark.system
@pytest.mark.parametrize(
    ("api", "dtype"), [("aclnnMatmulWeightNz", "float16"), ("aclnnQuantMatmulV5", "float8_e5m2")]
)
def test_a_sound_library_passes_through_ctypes(cli, make_home, api, dtype):
    run, home = certified(cli, make_home, api, dtype)
    assert not faults(run)
    assert sum(each.judged for each in run.records if each.kind == "value" and each.dtype == dtype) > 10
    assert not any(entry["violations"] for entry in standin.ledger(home))


@pytest.mark.system
def test_tiles_that_are_read_as_rows_fail_and_the_cpp_program_shows_it(cli, make_home):
    api, name = "aclnnQuantMatmulWeightNz", "int8-tiles-read-as-rows"
    ended = cli(
        "certify",
        "--backend",
        specimen(name),
        "--op",
        api,
        *ON_950,
        "--level",
        "tiny",
        "--dtype",
        "float8_e4m3fn",
    )
    assert ended.code == 1
    homes = [make_home(version="9.1.0", soc="Ascend950PR_9579", **each) for each in ({"specimen": name}, {})]
    program = compiled(cli, finding_files(ended.run)[0], homes[0])
    assert [exit_code(program, home) for home in homes] == [1, 0]
