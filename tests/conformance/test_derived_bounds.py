"""Sound kernels of the network operators pass their derived bounds, and faulty ones fail them."""

import itertools

import pytest
from support import registry

from cases.abi.products import Target
from cases.checks.listing import value_checks
from cases.inputs.randomness import Stream
from cases.policy.profiles import BUNDLED
from conformance.backends.protocol import Setup
from conformance.execution.hosts import InProcess
from conformance.execution.sender import Sender
from conformance.judging.judge import Judge
from conformance.selfcheck.catalogue import SPECIMENS
from conformance.selfcheck.network import VARIANTS
from conformance.selfcheck.network.kernels import DTYPES
from conformance.selfcheck.specimen import Altered

LAYOUT_CHECKS = ("long-axes", "formats")  # test_selfcheck.py examines the faults that only these show
FAULTY = [each.name for each in VARIANTS if not each.legal and each.shown_by not in LAYOUT_CHECKS]
SOUND = [each.name for each in VARIANTS if each.legal and not each.dtype]
TRUNCATING = [each.name for each in VARIANTS if each.legal and each.dtype]


def judgements(name, level="standard", strict=False, checks=""):
    """Of the value checks that show the specimen; of all, if it names none."""
    specimen = SPECIMENS[name]
    target, checks = Target(specimen.line or "A2", "9.1"), checks or specimen.shown_by
    host = InProcess(lambda: Altered(Setup(line=target.line, docs=target.docs), specimen))
    sender = Sender(host, Judge(registry(target), BUNDLED["default"], strict))
    for check in value_checks(registry(target)[specimen.operators], level):
        is_wanted = not checks or check.name in checks.split()
        if is_wanted and check.typing[0] in ([specimen.dtype] if specimen.dtype else DTYPES):
            calls = check.calls(Stream("0", check.id))
            is_cheap = level != "smoke" or "Silu" in check.api or name in TRUNCATING
            yield from (sender.send(call) for call in calls if is_cheap or call.elements < 5000)


def failures(name, **options):
    return (each.faults[0].describe(each.call) for each in judgements(name, **options) if each.faults)


@pytest.mark.parametrize("name", FAULTY)
def test_a_faulty_kernel_fails_the_standard_level(name):
    assert "expected the formula's value" in next(failures(name))


@pytest.mark.parametrize("name", SOUND)
def test_a_sound_kernel_passes_even_with_strict(name):
    """test_selfcheck.py runs the whole standard level on it."""
    found = list(
        judgements(name, "smoke", strict=True, checks="random one-sign large-mean scales specials edges")
    )
    assert sum(each.judged for each in found) > 20
    assert [each.faults[0].describe(each.call) for each in found if each.faults] == []


@pytest.mark.parametrize("name", TRUNCATING)
def test_a_truncating_cast_fails_only_with_strict(name):
    assert {each.verdict for each in judgements(name, "smoke")} >= {"deviation"}
    assert list(failures(name, level="smoke")) == [] != list(failures(name, level="smoke", strict=True))


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("softmax-float32-narrow-accumulator", "a float16 accumulator"),
        ("layernorm-float16-narrow-accumulator", "a float16 accumulator"),
        ("matmul-float16-narrow-accumulator", "a float16 accumulator"),
        ("convolution-bfloat16-narrow-accumulator", "a bfloat16 accumulator"),
        ("silubackward-bfloat16-narrow-intermediate", "bfloat16 intermediates"),
        ("layernorm-float32-narrow-intermediate", "float16 intermediates"),
        ("matmul-float32-long-tf32", "operands rounded to TF32 or HF32"),
        ("layernorm-float32-n-minus-1", "a variance that divides by n - 1"),
        ("layernorm-bfloat16-mean-of-squares", "the mean of squares less the squared mean"),
        ("layernorm-float16-eps-ignored", "eps = 0"),
    ],
)
def test_a_failure_names_its_likely_cause(name, cause):
    assert cause in next(failures(name)).partition(". It agrees with ")[2]


@pytest.mark.parametrize("name", [name for name in FAULTY if name.endswith(("dropped-tail", "inverted"))])
def test_a_fault_that_no_rounding_explains_is_given_no_cause(name):
    found = list(itertools.islice(failures(name), 2))
    assert found and [each for each in found if "It agrees" in each] == []
