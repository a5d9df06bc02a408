"""Where a run's workers sit: on which hosts and cards. They must all be testing the same thing."""

from __future__ import annotations

import contextlib
import json
from dataclasses import dataclass, field

import execnet

from cases.errors import UsageError
from cases.user_files import as_json, from_json
from conformance.backends.protocol import BackendError
from conformance.run.survey import Cards, survey, survey_cards
from conformance.version import VERSION
from reports.schema.records import Environment, Options

CARD_VARIABLE = "ACLNN_CONFORM_CARD"
_MUST_AGREE = {"tester": "tester version", "soc": "SoC", "cann": "CANN", "overflow_mode": "overflow mode"}
_REMOTE_SURVEY = """
from conformance.version import VERSION
channel.send(VERSION)
request = channel.receive()
if request:
    from conformance.run.placement import answer_survey
    channel.send(answer_survey(request))
"""


@dataclass(frozen=True)
class Placement:
    workers: int = 0
    """On this host; 0 runs the checks in this process."""
    cards: Cards | None = None
    gateways: list[str] = field(default_factory=list)
    """In pytest-xdist's --tx syntax."""


@dataclass(frozen=True)
class Workplaces:
    environment: Environment
    against: Environment | None
    places: list[tuple[str, int]]
    """A gateway and a card for each worker. Empty if the checks run in this process."""
    card: int = 0

    @property
    def specs(self) -> list[str]:
        return [f"{gateway}//env:{CARD_VARIABLE}={card}" for gateway, card in self.places]


def place_workers(options: Options, placement: Placement) -> Workplaces:
    named = [
        part.removeprefix("device=")
        for part in options.backend.replace(":", ",").split(",")
        if part.startswith("device=")
    ]
    own_card = int(named[0]) if named and named[0].isdecimal() else None
    if own_card is not None and placement.cards:
        raise UsageError("give either --devices or the backend's device= option, not both")
    cards = placement.cards or [own_card or 0]
    gateways = [spec for text in placement.gateways for spec in _multiplied(text)] or ["popen"]
    surveys = {gateway: _survey(gateway, options, cards) for gateway in dict.fromkeys(gateways)}
    places = [(gateway, card) for gateway in gateways for card in surveys[gateway][0]]
    (first_gateway, first_card), (environments, against) = places[0], surveys[gateways[0]]
    first = environments[first_card]
    for gateway, card in places:
        for key, label in _MUST_AGREE.items():
            ours, theirs = getattr(first, key), getattr(surveys[gateway][0][card], key)
            if ours != theirs:
                raise UsageError(
                    f"one run cannot mix these: the {label} is {ours} on "
                    f"{_place(first_gateway, first_card)} and {theirs} on {_place(gateway, card)}"
                )
    if placement.gateways or placement.workers > 1 or len(places) > 1:
        count = len(places) if placement.gateways else max(placement.workers, len(places))
        return Workplaces(first, against, [places[index % len(places)] for index in range(count)])
    return Workplaces(first, against, [], first_card)


def _place(gateway: str, card: int) -> str:
    return f"card {card}" if gateway == "popen" else f"card {card} of {gateway}"


def _multiplied(text: str) -> list[str]:
    count, star, spec = text.partition("*")
    return [spec] * int(count) if star and count.isdecimal() and int(count) else [text]


def _survey_here(options: Options, cards: Cards) -> tuple[dict[int, Environment], Environment | None]:
    found = survey_cards(options, cards)
    return found, survey(options, options.against, min(found)) if options.against else None


def answer_survey(request: str) -> str:
    """Runs on the far side of a gateway."""
    options, cards = json.loads(request)
    try:
        found, against = _survey_here(from_json(Options, options), cards)
    except (BackendError, UsageError) as error:
        return json.dumps({"error": str(error)})
    return json.dumps(
        {
            "cards": {card: each.model_dump() for card, each in found.items()},
            "against": against and against.model_dump(),
        }
    )


def _survey(
    gateway: str, options: Options, cards: Cards
) -> tuple[dict[int, Environment], Environment | None]:
    if gateway == "popen":
        return _survey_here(options, cards)
    group = execnet.Group()
    try:
        channel = group.makegateway(gateway).remote_exec(_REMOTE_SURVEY)
        version = channel.receive()
        channel.send(json.dumps([as_json(options), cards]) if version == VERSION else "")
        if version != VERSION:
            raise UsageError(
                f"one run cannot mix these: the tester version is {VERSION} here and {version} on {gateway}"
            )
        answer = json.loads(channel.receive())
    except execnet.RemoteError as error:
        cause = str(error).strip().rpartition("\n")[2]
        raise UsageError(
            f"{gateway} cannot run the tester ({cause}); install it there, and name its Python with //python="
        ) from None
    except (execnet.HostNotFound, EOFError, OSError, ValueError, AttributeError) as error:
        raise UsageError(f"cannot open the gateway {gateway}: {error or type(error).__name__}") from None
    finally:
        with contextlib.suppress(OSError):
            group.terminate(10)
    if "error" in answer:
        raise BackendError(f"{gateway}: {answer['error']}")
    against = answer["against"] and Environment(**answer["against"])
    return {int(card): Environment(**each) for card, each in answer["cards"].items()}, against
