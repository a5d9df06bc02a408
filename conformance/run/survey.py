"""Starts a backend once before the run, to learn what is being tested and that it works at all."""

from __future__ import annotations

import hashlib
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path
from typing import Literal

from cases.abi.call import PARAM_INVALID, PARAM_NULLPTR
from cases.abi.dtypes import parse_dtype
from cases.abi.products import DEFAULT_LINE, DOCS, LINES, chip_name, docs_for_release, product_line
from cases.errors import UsageError
from cases.operators.registry import Registry
from conformance.backends.protocol import BackendError, Description, Setup
from conformance.backends.registry import parse_backend
from conformance.execution.hosts import Host, host_for
from conformance.lookup import registry_of, setup_of
from conformance.version import VERSION
from reports.schema.records import Environment, Options

Cards = list[int] | Literal["all"]
_PROBES = 8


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
    line = past.line if past else DEFAULT_LINE
    if options.soc:
        line = product_line(options.soc)
    past_docs = past and (DOCS[-1] if past.docs_digest else past.docs)
    setup = setup_of(options, line, options.docs or past_docs or "seed", card)
    if options.dump:
        files = {"input": options.dump.input, "output": options.dump.output}
        return _environment(
            options, setup, Description("dumped files", saturating=options.dump.saturating, symbols=files)
        )
    with closing(host_for(parse_backend(backend), setup, options.timeout)) as host:
        environment = _environment(options, setup, host.describe())
        _require_a_working_kernel(host, environment, registry_of(options, environment.target), setup.apis)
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
        docs_digest=options.pages_digest,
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
        dtypes=[] if description.aclnn else _declared(description),
        in_place=description.in_place,
        simulator=description.simulator,
    )


def _declared(description: Description) -> list[str]:
    try:
        return [parse_dtype(str(name)) for name in description.dtypes]
    except UsageError as error:
        raise BackendError(f"{description.name} declares its dtypes wrongly: {error}") from None


def _fingerprint(files: list[str]) -> str:
    digest = hashlib.sha256()
    for path in filter(Path.is_file, map(Path, files)):
        with path.open("rb") as file:
            while block := file.read(2**20):
                digest.update(block)
    return digest.hexdigest()[:16]


def _require_a_working_kernel(
    host: Host, environment: Environment, operators: Registry, called: Sequence[str]
) -> None:
    """Tell a missing kernel package from faulty operators, which the run itself is there to report."""
    first = None
    catalogue = operators.catalogue
    if catalogue.own:  # the run itself reports a missing symbol, and no kernel package is to blame
        return
    defaults = [catalogue.apis_of([name])[0] for name in catalogue.selected([])]
    # A plug-in of the first release may know only the default operators, and a new one only the selected.
    for api in dict.fromkeys([*called[:_PROBES], *defaults]):
        if api not in catalogue.record_of or operators.reason_not_to_test(api):
            continue
        call = operators[api].plain_call()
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
