"""Every flag, once, for both the command line and pytest. `conformance.run.settings` checks the values."""

from __future__ import annotations

from typing import Any


def _value(metavar: str, help: str, **more: Any) -> dict[str, Any]:
    return {"metavar": metavar, "help": help, **more}


def _several(metavar: str, help: str) -> dict[str, Any]:
    return _value(metavar, f"{help}; repeatable", action="append")


def _switch(help: str) -> dict[str, Any]:
    return {"action": "store_true", "help": help}


FLAGS: dict[str, dict[str, Any]] = {
    "backend": _value(
        "BACKEND", "numpy (default), aclnn, aclnn:home=DIR, torch_npu, torch:device=cpu, or module:Class"
    ),
    "soc": _value("SOC", "a SoC name or product line (default: the device's, else Atlas A2)"),
    "docs": _value(
        "PAGES",
        "8.5, 9.0, 9.1, seed (five undated pages), or a file from `pages` (default: detected, else seed)",
    ),
    "op": _several(
        "OP",
        "an operator such as expm1, aclnnAdds or torch.sum, a family such as binary, or all "
        "(default: five operators)",
    ),
    "operators": _value("FILE", "a Python file that declares operators of your own"),
    "dtype": _several("DTYPE", "the input dtype"),
    "profile": _value("PROFILE", "accuracy limits: default, opencl, vendor, or a TOML file"),
    "strict": _switch("let listed deviations fail the run"),
    "waivers": _several("FILE", "a TOML file of accepted failures, or known-faults for the bundled one"),
    "seed": _value("N", "seed of the generated inputs (default: 0; random for fuzz)"),
    "timeout": _value("SECONDS", "how long one call may take before it counts as a hang (default: 30)"),
    "workers": _value("N", "worker processes on this host, or auto (default: none)"),
    "devices": _value("CARDS", "give each of these cards a worker: 0,1,2,3 or all"),
    "tx": _several("GATEWAY", "a pytest-xdist gateway, such as ssh=HOST//python=PATH"),
    "out": _value("DIR", "the run folder, new or empty (default: a new one under aclnn-runs/)"),
    "level": _value("LEVEL", "tiny (for a simulator), smoke, standard (default) or full"),
    "cases": _several(
        "FILE",
        "send these calls: a model's dump.json, trace or profile, or (not for fuzz) an ATK or TTK file",
    ),
    "dump": _value("FOLDER", "judge each call of a dump in which msprobe saved the tensors"),
    "resume": _value("DIR", "finish the interrupted run in DIR, or in --out", nargs="?", const=True),
    "exhaustive": _switch("judge all 2^32 float32 inputs, or all pairs of 16-bit floats, of each function"),
    "time": _value("SECONDS", "how long to search (default: 60)"),
    "against": _value(
        "BACKEND", "send each call to this backend too, and report where the tested one is worse"
    ),
    "margin": _value("ULP", "with --against: how much larger an error must be to count (default: 1)"),
    "range": _value("LO:HI", "draw only float inputs of these magnitudes, for the elementwise operators"),
    "corpus": _value("DIR", "try the findings in DIR first, and add new ones to it"),
    "input": _several("FILE", "an input, .npy or raw .bin; one for each tensor, in the signature's order"),
    "expected": _several("FILE", "a golden file to compare each --output with, in place of an oracle"),
    "output": _several("FILE", "a result, .npy or raw .bin; one for each output, in order"),
    "out-dtype": _value(
        "DTYPE", "the result's dtype, where its file does not say (default: as the input's implies)"
    ),
    "shape": _several("SHAPE", "the shape of a raw input, such as 2,3,4 (default: flat)"),
    "padding": _value("L,R,T,B", "the padding of a circular pad"),
    "attr": _several(
        "NAME=VALUE",
        "any other argument, by its C name; a scalar may name its dtype, as in alpha=float32:0.5",
    ),
    "saturation": _switch("the result came from a device in saturation mode"),
    "lang": _value("LANG", "the language of reports and of the verdict: en (default) or zh"),
    "specimens": _several("NAME", "examine only these backends of the catalogue"),
}

_JUDGING = ["operators", "soc", "docs", "profile", "strict", "waivers", "out", "lang"]
_RUNNING = ["backend", "op", "dtype", *_JUDGING, "seed", "timeout", "workers", "devices", "tx"]
COMMANDS = {
    "certify": ["level", "cases", "resume", *_RUNNING],
    "fuzz": ["time", "against", "margin", "range", "corpus", "cases", *_RUNNING],
    "accuracy": ["exhaustive", "against", "margin", "range", "level", "resume", *_RUNNING],
    "judge": [
        "dump",
        "op",
        "input",
        "output",
        "expected",
        "dtype",
        "out-dtype",
        "shape",
        "padding",
        "attr",
        "saturation",
        *_JUDGING,
    ],
    "replay": ["backend", "against", "margin", *_JUDGING, "timeout", "devices"],
    "selfcheck": ["specimens", "op", "operators", "level", "soc", "docs", "seed", "workers", "out", "lang"],
}
