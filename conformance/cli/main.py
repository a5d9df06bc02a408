"""Parses the command line, and maps what happens to an exit code."""

from __future__ import annotations

import argparse
import atexit
import gc
import importlib
import sys
from collections.abc import Sequence
from typing import NoReturn

from cases.errors import UsageError, full_width_hint
from conformance import garbage, interrupts
from conformance.backends.protocol import BackendError
from conformance.cli import streams
from conformance.cli.flags import COMMANDS, FLAGS
from conformance.version import VERSION
from reports.text import printable

_SUMMARIES = {
    "certify": "run the conformance suite",
    "fuzz": "search for faults and precision regressions",
    "accuracy": "measure ULP error per dtype and band of inputs",
    "judge": "score an input and a result that were dumped elsewhere",
    "trace": "run a PyTorch script, and record its calls for certify --cases",
    "replay": "run a finding again, or write it as a stand-alone program",
    "selfcheck": "show which faults the suite catches",
    "signoff": "give one verdict for a release, from a run for each SoC",
    "compare": "show what got worse between two runs",
    "report": "rebuild a run's reports, or draw an overview of several runs",
    "matrix": "print what the pages promise",
    "pages": "read a folder of the vendor's pages into a file for --docs",
    "doctor": "say what is installed, and what is missing",
}
_EXAMPLES = {
    "certify": "--backend aclnn --op torch.softmax --level smoke",
    "fuzz": "--backend aclnn:home=/opt/cann-9.1 --against aclnn:home=/opt/cann-9.0 --range 1e-8:1e-3",
    "accuracy": "--backend aclnn --op expm1 --dtype float16",
    "judge": "--op expm1 --input x.npy --output y.npy",
    "trace": "--out trace.json train.py --epochs 1",
    "replay": "RUN/findings/FINDING.json --emit cpp",
    "selfcheck": "--op softmax --docs 9.1",
    "signoff": "runs/9.1-* --against runs/9.0-* --waivers known-faults",
    "compare": "runs/9.0-910b3 runs/9.1-910b3",
    "report": "runs/9.1-910b3 --lang zh",
    "matrix": "--op norm --dtype bfloat16 --csv support.csv",
    "pages": "ops-math ops-nn ops-cv --out 9.2.json",
    "doctor": "--backend aclnn:home=/opt/cann-9.1",
}
_EXIT_CODES = (
    "exit codes:\n  0  no failure\n  1  failures or regressions\n"
    "  2  bad usage or a bad file, or the backend cannot start\n  3  incomplete"
)


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message} (see {self.prog} --help)")


def build_parser() -> argparse.ArgumentParser:
    parser = _Parser(
        prog="aclnn-conform",
        description="Tests CANN's aclnn operators against their pages and against mpmath.",
        epilog=f"{_EXIT_CODES}\n\nexample:\n  aclnn-conform certify --level smoke",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action="version", version=f"%(prog)s {VERSION}")
    subparsers = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    commands = {
        name: subparsers.add_parser(
            name,
            help=summary,
            description=summary,
            epilog=f"{_EXIT_CODES}\n\nexample:\n  aclnn-conform {name} {_EXAMPLES[name]}",
            formatter_class=argparse.RawDescriptionHelpFormatter,
            allow_abbrev=False,
        )
        for name, summary in _SUMMARIES.items()
    }
    reading = {name: ["waivers", "lang"] for name in ("report", "compare", "signoff")}
    for command, names in (COMMANDS | reading | {"matrix": ["soc", "docs", "op", "dtype", "lang"]}).items():
        for name in names:
            flags = ["-n", "--workers"] if name == "workers" else [f"--{name}"]
            commands[command].add_argument(*flags, **FLAGS[name])
    for name in ("certify", "fuzz", "accuracy"):
        commands[name].add_argument(
            "-x", "--exitfirst", action="store_true", help="stop after the first check that fails"
        )
    commands["replay"].add_argument(
        "finding", nargs="+", metavar="FINDING", help="a JSON file from a run's findings folder"
    )
    commands["replay"].add_argument(
        "--emit",
        choices=("cpp", "torch", "md"),
        help="print a stand-alone program, or a ticket, in place of running",
    )
    commands["compare"].add_argument("old", metavar="OLD", help="the earlier run folder")
    commands["compare"].add_argument("new", metavar="NEW", help="the later run folder")
    commands["signoff"].add_argument("runs", nargs="+", metavar="RUN", help="a run folder of the release")
    commands["signoff"].add_argument(
        "--against", nargs="+", action="extend", metavar="OLD_RUN", help="run folders of the earlier release"
    )
    for name in ("compare", "signoff"):
        commands[name].add_argument(
            "--margin", metavar="ULP", help="how much a band's largest error may grow (default: 0.25)"
        )
        commands[name].add_argument(
            "--out", metavar="DIR", help="the folder for the pages (default: a new one under aclnn-runs/)"
        )
    commands["report"].add_argument("runs", nargs="+", metavar="RUN", help="a run folder")
    commands["report"].add_argument(
        "--out",
        metavar="DIR",
        help="write to this new folder (default: the run's own; for several runs, a new one)",
    )
    commands["pages"].add_argument(
        "folder",
        nargs="+",
        metavar="DIR",
        help="a checkout of ops-math, ops-nn or ops-cv, or a folder of pages",
    )
    commands["pages"].add_argument(
        "--out", metavar="FILE", help="the pages file to write (default: only show what changed)"
    )
    commands["pages"].add_argument(
        "--release",
        metavar="VERSION",
        help="the CANN release of these pages (default: from DIR's version file or name)",
    )
    commands["trace"].add_argument(
        "--out", metavar="FILE", default="trace.json", help="the file to write (default: trace.json)"
    )
    commands["trace"].add_argument("script", metavar="SCRIPT", help="a Python file, which needs no change")
    commands["trace"].add_argument(
        "arguments", nargs=argparse.REMAINDER, metavar="ARGS", help="its arguments"
    )
    commands["matrix"].add_argument(
        "--csv", metavar="FILE", help="write a row for each entry point, product line and parameter to FILE"
    )
    commands["doctor"].add_argument(
        "--backend",
        metavar="BACKEND",
        help="aclnn:home=DIR looks at that installation; torch_npu lets that decide the exit code",
    )
    return parser


@garbage.seldom_collected()
def main(arguments: Sequence[str] | None = None) -> int:
    interrupts.treat_signals_as_interrupts()
    atexit.register(gc.freeze)  # collecting pandas at exit is slow
    streams.protect()
    try:
        written = vars(build_parser().parse_args(arguments))
        command = written.pop("command")
        # Late, so that a mistake in the options is reported at once.
        with interrupts.deferred():
            module = importlib.import_module(
                f"conformance.cli.{'running' if command in COMMANDS else command}"
            )
        code: int = module.run(command, written) if command in COMMANDS else module.run(**written)
        sys.stdout.flush()
        return code
    except (UsageError, BackendError) as error:
        text = " ".join(str(error).splitlines())
        # Of an argument that the message quotes. A path is often right as it is, and is not quoted.
        typed = (
            each for each in arguments or sys.argv[1:] if repr(each) in text or f"arguments: {each}" in text
        )
        print(f"aclnn-conform: {printable(text)}{full_width_hint(' '.join(typed))}", file=sys.stderr)
        return 2
    except OSError as error:
        print(f"aclnn-conform: {printable(str(error))}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        print("aclnn-conform: interrupted", file=sys.stderr)
        return 3
