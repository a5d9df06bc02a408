"""Says which of a run's options narrow its result. These sentences stand beside each verdict."""

from __future__ import annotations

from cases.inputs.levels import LEFT_OUT
from reports.schema.records import RunInfo


def narrowed_by(info: RunInfo) -> list[str]:
    options, lines = info.options, []
    if options.cases:
        lines.append(f"only the cases of {', '.join(file.name for file in options.cases)} were run")
    elif options.exhaustive:
        lines.append(f"what was not swept was sampled at the {options.level} level")
    elif options.command in ("certify", "accuracy") and options.level in LEFT_OUT:
        lines.append(LEFT_OUT[options.level])
    if options.range:
        low, high = options.range
        lines.append(f"only inputs of magnitude {low:g} to {high:g} were sent")
    if options.dtype:
        lines.append(f"only inputs of {', '.join(options.dtype)} were selected")
    if info.is_loose:
        lines.append(f"profile {options.profile.name} is looser than default")
    if options.against:
        lines.append(f"the other backend was {options.against}, with a margin of {options.margin:g} ULP")
    others = {finding.backend or finding.environment.backend for finding in options.findings}
    if options.command == "replay" and (others := others - {options.backend, info.environment.backend}):
        lines.append(f"the findings came from another backend: {', '.join(sorted(others))}")
    return lines
