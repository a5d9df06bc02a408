"""Generated inputs are the same bits, whichever instructions NumPy uses."""

import os
import subprocess
import sys

import numpy as np
import pytest
from support import ROOT, long

DIGESTS = """
import itertools, sys, zlib
from cases.abi.products import Target
from cases.checks.listing import checks_of
from cases.inputs.randomness import Stream
from cases.operators.registry import Catalogue, Registry
from cases.pages.releases import bundled

catalogue = Catalogue()
operators = Registry(catalogue, bundled("9.1"), Target("A3", "9.1"))
for name in catalogue.selected(sys.argv[1:]):
    most = None if catalogue.records[name].family in catalogue.families[:9] else 2
    for check in checks_of(operators[catalogue.apis_of([name])[0]], "smoke"):
        if check.kind == "value" and check.typing[0] in ("float32", "float64", "complex128"):
            digest = 0
            for call in itertools.islice(check.calls(Stream(0, check.id)), most):
                digest = zlib.crc32(str(call).encode(), digest)
                for tensor in call.inputs.values():
                    digest = zlib.crc32(tensor.storage.tobytes(), digest)
            print(check.id, digest)
"""


@pytest.mark.parametrize("selection", ["", long("all")])
def test_inputs_do_not_depend_on_the_instruction_set(selection):
    core = (getattr(np, "_core", None) or np.core)._multiarray_umath
    optional = " ".join(name for name in core.__cpu_dispatch__ if core.__cpu_features__[name])
    if not optional:
        pytest.skip("this CPU has only NumPy's baseline instructions")
    command = [sys.executable, "-c", DIGESTS, *selection.split()]
    full, plain = (
        subprocess.check_output(command, cwd=ROOT, env=os.environ | more, text=True).splitlines()
        for more in ({}, {"NPY_DISABLE_CPU_FEATURES": optional})
    )
    assert len(full) > 20 and sorted(set(full) - set(plain)) == []
