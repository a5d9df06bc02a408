"""Starts a backend once before the run, to learn what is being tested and that it works at all."""

from __future__ import annotations

import hashlib
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path
from typing import Literal

from cases.abi.call import PARAM_INVALID, PARAM_NULLPTR
from cases.abi.products import DEFAULT_LINE, LINES, chip_name, docs_for_release, product_line
from cases.errors import UsageError
from cases.families.base import Operator
from cases.operators import OPERATORS
from conformance.backends.protocol import BackendError, Description, Setup
from conformance.backends.registry import parse_backend
from conformance.execution.hosts import Host, host_for
from conformance.version import VERSION
from reports.schema.records import Environment, Options

Cards = list[int] | Literal["all"]


def selected_operators(options: Options) -> list[Operator]:
    return [
        operator
        for name, operator in OPERATORS.items()
        if name in options.op or (operator.by_default and not options.op)
    ]


def selected_apis(options: Options) -> tuple[str, ...]:
    named = [call.api for finding in options.findings for call in finding.calls] + [
        case.api for file in options.cases for case in file.cases
    ]
    return tuple(
        dict.fromkeys(
            [
                *(
                    signature.api
                    for operator in selected_operators(options)
                    for signature in operator.signatures
                ),
                *named,
            ]
        )
    )


def survey_cards(options: Options, cards: Cards) -> dict[int, Environment]:
    first = 0 if cards == "all" else cards[0]
    found = {first: survey(options, options.backend, first)}
    rest = range(1, found[first].cards) if cards == "all" else cards[1:]
    with ThreadPoolExecutor() as pool:
        return found | dict(
            zip(rest, pool.map(lambda card: survey(options, options.backend, card), rest), strict=True)
        )


def survey(options: Options, backend: str, card: int = 0) -> Environment:
    # A replay holds a backend that has no device to what the finding was held to.
    past = options.findings[0].environment if options.command == "replay" else None
    line = product_line(options.soc) if options.soc else past.line if past else DEFAULT_LINE
    setup = Setup({}, line, options.docs or (past.docs if past else "seed"), card, selected_apis(options))
    if options.dump:
        files = {"input": options.dump.input, "output": options.dump.output}
        return _environment(
            options, setup, Description("dumped files", saturating=options.dump.saturating, symbols=files)
        )
    with closing(host_for(parse_backend(backend), setup, options.timeout)) as host:
        environment = _environment(options, setup, host.describe())
        _require_a_working_kernel(host, environment)
    return environment


def _environment(options: Options, setup: Setup, description: Description) -> Environment:
    line, detected = setup.line, False
    if description.soc:
        try:
            own_line = product_line(description.soc)
            line = setup.line if options.soc else own_line
            detected = line == own_line
        except UsageError:
            if not options.soc:
                raise BackendError(
                    f"the device is {description.soc}, which is in none of the six product lines; "
                    "name the nearest with --soc"
                ) from None
    soc = options.soc or ""
    named = soc if soc.lower().startswith("ascend") else chip_name(soc) or LINES[line]
    return Environment(
        backend=description.name,
        soc=description.soc or named,
        soc_detected=detected,
        line=line,
        docs=options.docs or (docs_for_release(description.cann) if description.cann else setup.docs),
        cann=description.cann,
        driver=description.driver,
        overflow_mode="saturation" if description.saturating else "infnan",
        aclnn=description.aclnn,
        symbols=dict(description.symbols),
        fingerprint=_fingerprint(sorted(set(description.symbols.values()))),
        versions=dict(description.versions),
        cannot_express=list(description.cannot_express),
        tester=VERSION,
        cards=description.cards,
    )


def _fingerprint(files: list[str]) -> str:
    digest = hashlib.sha256()
    for path in filter(Path.is_file, map(Path, files)):
        with path.open("rb") as file:
            while block := file.read(2**20):
                digest.update(block)
    return digest.hexdigest()[:16]


def _require_a_working_kernel(host: Host, environment: Environment) -> None:
    """Tell a missing kernel package from faulty operators, which the run itself is there to report."""
    first = None
    for operator in OPERATORS.values():
        if not operator.by_default or operator.support(environment.line, environment.docs) == "no":
            continue
        call = operator.plain_call(operator.signatures[0])
        outcome = host.run(call).outcome
        status = outcome.status or outcome.run_status
        if not (outcome.missing or outcome.skipped) and status in (0, PARAM_INVALID, PARAM_NULLPTR):
            return
        if first is None and not outcome.skipped:
            first = f"{call.api} gives {status or 'no symbol'}: {' '.join(outcome.message.split())[:300]}"
    if first:
        raise BackendError(
            f"no operator runs a known-good call ({first}). "
            f"The kernel package for {environment.soc} is probably "
            "missing: install CANN's operator (ops or kernels) package for this chip and release"
        )
