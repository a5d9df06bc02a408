"""What a backend is given, and what it gives back."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from cases.abi.call import Call, Shape
from cases.abi.dtypes import Array
from cases.abi.products import DEFAULT_LINE


class BackendError(Exception):
    """The backend cannot start or go on, for a reason that is no fault of the operators."""


@dataclass(frozen=True)
class Setup:
    options: Mapping[str, str] = field(default_factory=dict)
    """The key=value pairs after the backend's name."""
    line: str = DEFAULT_LINE
    """The product line that was asked for. A backend with a real device reports its own instead."""
    docs: str = "seed"
    card: int = 0
    apis: tuple[str, ...] = ()
    """The entry points that the run will call."""
    cache: bool = False
    """Whether to leave the library's executor cache on."""
    deterministic: bool = True
    """Whether to turn the library's determinism switch on."""
    pages: str = field(default="", repr=False)
    """The content of the file that --docs names; empty for bundled pages."""
    own_operators: Callable[[], Mapping[str, Any]] = field(default=dict, repr=False)
    """For NumpyBackend: gives the promise and the kernel of each entry point of --operators."""

    def allow(self, *names: str) -> None:
        """Refuse options other than these, so that a typing mistake is not ignored."""
        for key in sorted(set(self.options) - set(names)):
            raise BackendError(
                f"unknown backend option {key!r}; this backend takes {', '.join(names) or 'none'}"
            )


@dataclass(frozen=True)
class Description:
    name: str
    soc: str | None = None
    """As the device reports it."""
    cann: str | None = None
    driver: str | None = None
    saturating: bool = False
    aclnn: bool = True
    """Whether aclnn's status codes and compute dtypes apply. If not, only valid calls are sent."""
    cards: int = 1
    symbols: Mapping[str, str] = field(default_factory=dict)
    """The file that supplies each entry point. `--resume` notices when one of them changes."""
    versions: Mapping[str, str] = field(default_factory=dict)
    cannot_express: tuple[str, ...] = ()
    dtypes: tuple[str, ...] = ()
    """Where `aclnn` is False: the input dtypes to test, in place of those on the vendor's pages."""
    in_place: bool = False
    """Where `aclnn` is False: the library has in-place forms of its own, so test those too."""
    simulator: str = ""
    """The folder of the simulator that stands in for a card."""


@dataclass(frozen=True)
class Outcome:
    status: int = 0
    """From stage 1."""
    run_status: int = 0
    """From stage 2."""
    message: str = ""
    skipped: str = ""
    """Why the backend cannot express this call."""
    missing: bool = False
    """The library has no such entry point."""
    overruns: tuple[str, ...] = ()
    """Buffers, such as the workspace, that were written past their end."""
    fatal: Literal["", "crash", "hang"] = ""
    """Set "crash" for a device error: the process is then replaced."""
    cause: str = ""
    """A few words on a fatal outcome, the same for each call that dies the same way."""
    refused: bool = False
    """With `skipped`: the library refused the call, and the backend cannot learn its status."""
    descriptors: tuple[str, ...] = ()
    """How the library changed the caller's descriptors, such as "self: dtype int8"."""
    shapes: Mapping[str, Shape] = field(default_factory=dict)
    """What the library reports for each output whose size depends on the data, if the backend sees it."""


@dataclass(frozen=True)
class Observation:
    """An Outcome, with every storage as the call left it."""

    outcome: Outcome
    storages: Mapping[str, Array] = field(default_factory=dict)


class Backend(ABC):
    def __init__(self, setup: Setup) -> None:
        self.setup = setup

    @abstractmethod
    def describe(self) -> Description: ...

    @abstractmethod
    def run(self, call: Call) -> Outcome:
        """Run the call, and leave in each tensor's storage what the library left there.

        The storages are the backend's own copies, valid until it returns.
        """

    def close(self) -> None:  # noqa: B027 - most backends hold nothing
        """Release the device."""
