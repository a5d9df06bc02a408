"""CPU time of a run that fails, against the same run when it passes. Both use the same plug-in."""

from __future__ import annotations

import argparse
import tempfile

from measure import cost_of, pin_to_one_core, show

from conformance.selfcheck.catalogue import backend_name

ELSEWHERE = "catch-all-status"  # a fault of an operator that none of these runs calls
FAULTS = {
    "expm1": ["naive-expm1", "whole-block-store", "null-is-invalid", "input-strides-ignored"],
    "exp2": ["output-unwritten"],
    "prod": ["prod-by-logarithms"],
    "circular_pad2d": ["pad-reflects"],
}


def cpu_seconds(operator: str, specimen: str, exit_code: int) -> float:
    with tempfile.TemporaryDirectory() as folder:
        flags = ["--op", operator, "--level", "smoke", "--backend", backend_name(specimen), "--out", folder]
        return cost_of("certify", *flags, exits=exit_code).cpu_seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--op", nargs="+", choices=FAULTS, default=list(FAULTS))
    pin_to_one_core()
    for operator in parser.parse_args().op:
        passing = cpu_seconds(operator, ELSEWHERE, 0)
        show(f"{operator} passes", passing, "CPU s")
        for specimen in FAULTS[operator]:
            show(specimen, cpu_seconds(operator, specimen, 1) / passing, "times", at_most=2.5)


if __name__ == "__main__":
    main()
