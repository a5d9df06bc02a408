"""Says which of a run's options narrow its result. These sentences stand beside each verdict."""

from __future__ import annotations

from cases.inputs.levels import LEFT_OUT
from cases.messages import join_names, msg
from reports.schema.records import RunInfo


def narrowed_by(info: RunInfo) -> list[str]:
    options, lines = info.options, []
    if options.cases and not options.dump:
        lines.append(
            msg("only the cases of {names} were run", names=", ".join(file.name for file in options.cases))
        )
    elif options.exhaustive:
        lines.append(msg("what was not swept was sampled at the {level} level", level=options.level))
    elif options.command in ("certify", "accuracy") and options.level in LEFT_OUT:
        lines.append(LEFT_OUT[options.level])
    if options.range:
        low, high = options.range
        lines.append(msg("only inputs of magnitude {low:g} to {high:g} were sent", low=low, high=high))
    if options.dtype:
        lines.append(msg("only inputs of {names} were selected", names=join_names(options.dtype)))
    if info.is_loose:
        lines.append(msg("profile {name} is looser than default", name=options.profile.name))
    if options.against:
        lines.append(
            msg(
                "the other backend was {against}, with a margin of {margin:g} ULP",
                against=options.against,
                margin=options.margin,
            )
        )
    others = {finding.backend or finding.environment.backend for finding in options.findings}
    if options.command == "replay" and (others := others - {options.backend, info.environment.backend}):
        lines.append(msg("the findings came from another backend: {names}", names=", ".join(sorted(others))))
    return lines
