"""The names that users know: those of PyTorch after --op, `matrix`, and the examples in --help."""

import shlex

import pandas as pd
import pytest
from support import CATALOGUE

from cases.operators import torch_names
from conformance.cli.main import build_parser


def apis(name):
    return CATALOGUE.apis_of(CATALOGUE.selected(CATALOGUE.selectors(name)))


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("torch.sum", "ReduceSum"),
        ("aten::where", "SWhere"),
        ("aten::sum.dim_IntList", "ReduceSum"),
        ("torch.ops.aten.sum.default", "ReduceSum"),
        ("torch.nn.functional.linear", "Matmul Mm Addmm InplaceAddmm"),
        ("F.conv2d", "Convolution"),
        ("torch.all", "All"),
        ("torch.Tensor.sin_", "Sin InplaceSin"),
        ("torch.special.expm1", "Expm1 InplaceExpm1"),
        ("aten::native_layer_norm_backward", "LayerNormBackward"),
        ("torch_npu.npu_rms_norm_backward", "RmsNormGrad"),
        ("torch.linalg.vector_norm", "LinalgVectorNorm"),
        ("torch.nn.Softmax", "Softmax"),
    ],
)
def test_a_name_of_pytorch_selects_what_torch_npu_runs(name, expected):
    assert sorted(apis(name)) == sorted(f"aclnn{each}" for each in expected.split())


def test_the_table_of_other_names_names_only_operators():
    known = {record.c_name for record in CATALOGUE.records.values()}
    assert {*" ".join(torch_names._OTHER_NAMES).split()} - known == set()


def test_the_command_says_what_a_name_chose(cli):
    ended = cli("certify", "--op", "torch.sum", "--level", "tiny", "--dtype", "float32")
    assert (ended.code, set(ended.run.by_api)) == (0, {"aclnnReduceSum"})
    assert "--op torch.sum selects aclnnReduceSum" in ended.err
    ended = cli("matrix", "--op", "sum")
    assert "aclnnSum" in ended.out and "write --op torch.sum" in ended.err
    assert cli("matrix", "--op", "max,softmax,all", "--soc", "A2", "--csv", "all.csv").err == ""


def test_an_unknown_name_is_refused_with_advice(cli):
    assert cli("certify", "--op", "pow").refused("pow_tensor_tensor", "pow_tensor_scalar")
    assert cli("certify", "--op", "torch.nothing").refused("'torch.nothing'")


def test_matrix_takes_a_dtype_and_a_language_and_writes_csv(cli):
    flags = ("--op", "mul", "--docs", "9.1", "--dtype", "bfloat16")
    assert cli("matrix", *flags, "--csv", "m.csv").code == 0
    table = pd.read_csv("m.csv").query("api == 'aclnnMul' and parameter == 'self'").set_index("line")
    assert (table.support["Atlas A2"], table.support["Atlas inference"]) == ("supported", "unsupported")
    assert "bfloat16" in table["dtypes"]["Atlas A2"].split()
    assert "only float16" in cli("matrix", *flags, "--dtype", "float16", "--soc", "INF").out
    chinese = cli("matrix", *flags, "--lang", "zh").out
    assert "不支持" in chinese and "unsupported" not in chinese and " errors, " not in chinese


def test_the_help_of_each_command_ends_with_an_example_that_parses():
    parser = build_parser()
    for name, command in parser._subparsers._group_actions[0].choices.items():
        program, *arguments = shlex.split(command.format_help().splitlines()[-1])
        assert (program, parser.parse_args(arguments).command) == ("aclnn-conform", name)
