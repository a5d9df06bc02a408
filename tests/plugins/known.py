"""Plug-ins with the vendor's known faults, with worse ones, and with unrelated ones."""

import math
import os
import signal

import numpy as np

from conformance import NumpyBackend, Outcome


def flushed(y, below=2.0**-126):
    return np.where(abs(y) < below, y * 0, y)


def moved(y, where, ulp):
    return np.where(where & np.isfinite(y), y - np.sign(y) * ulp * np.spacing(abs(y)), y)


def asin_series(x, y, terms=8):
    def series(t):
        return sum(math.comb(2 * k, k) / 4**k / (2 * k + 1) * t ** (2 * k + 1) for k in range(terms))

    size = abs(x).astype(float)
    return np.copysign(np.where(size**2 <= 0.5, series(size), np.pi / 2 - series(np.sqrt(1 - size**2))), x)


def clipped_angle(x, y, clip=1e4):
    steep = abs(x.imag) > clip * abs(x.real).astype(float)
    clipped = np.copysign(np.arctan2(clip, np.sign(x.real)), x.imag)
    return np.where(steep & np.isfinite(x), clipped, y)


def rsqrt_by_the_modulus(x, y):
    return np.where(x == 0, y, np.sqrt(x.conj()) / np.sqrt(x.real**2 + x.imag**2))


def wrong_tail(x, y):
    return np.where(np.arange(y.size).reshape(y.shape) == max(y.size - 1, 4096), 12345, y)


# A result from the first input and the right result, and the same fault made worse.
EMULATED = {
    "aclnnExp float32 A2": (lambda x, y: flushed(y), lambda x, y: flushed(y, 2.0**-120)),
    "aclnnReduceLogSum float32 A2": (lambda x, y: y if x.size else 0, lambda x, y: y if x.size else 1),
    "aclnnExpm1 float32 A2": (
        lambda x, y: moved(y, (abs(x) > 0.05) & (abs(x) < 0.48), 3000),
        lambda x, y: moved(y, (abs(x) > 0.001) & (abs(x) < 0.48), 3000),
    ),
    "aclnnExpm1 float32 INF": (lambda x, y: np.exp(x) - 1, lambda x, y: np.exp(x) - np.float32(1.000001)),
    "aclnnSignbit float32 A2": (
        lambda x, y: np.where(x == 0, False, y),
        lambda x, y: np.where(abs(x) < 1e-38, False, y),
    ),
    "aclnnExp2 float32 A2": (
        lambda x, y: np.where(np.isinf(y), y, np.exp((x * np.float32(math.log(2))).astype(float))),
        lambda x, y: moved(y, (x > 10) & (x < 100), 100),
    ),
    "aclnnAsin float32 950": (asin_series, lambda x, y: asin_series(x, y, 7)),
    "aclnnAngleV2 complex64 A2": (clipped_angle, lambda x, y: clipped_angle(x, y, 5e3)),
    "aclnnLog2 complex128 A2": (
        lambda x, y: y * (math.log(2) / float(np.float32(math.log(2)))),
        lambda x, y: y * (1 + 1e-8),
    ),
    "aclnnRsqrt complex64 A2": (rsqrt_by_the_modulus, lambda x, y: np.where(abs(x) > 1e15, 0, y)),
    "aclnnRsqrt complex128 A2": (rsqrt_by_the_modulus, lambda x, y: np.where(abs(x) > 1e155, -y, y)),
}
UNRELATED = {
    "aclnnAdd float16 950": lambda x, y: flushed(y, 2.0**-14),
    "aclnnNeg float16 950": lambda x, y: flushed(y, 2.0**-14),
    "aclnnCast float16 950": lambda x, y: flushed(y, 2.0**-14),
    "aclnnExp float16 A2": lambda x, y: flushed(y, 2.0**-14),
    "aclnnMaximum float32 A2": lambda x, y: np.where(np.isnan(y), 1, y),
    "aclnnAdd float16 A2": wrong_tail,
    "aclnnExpm1 float32 950": lambda x, y: np.exp(x) - 1,
    "aclnnAsin float32 A2": asin_series,
}
FAULTS = {
    "known": {where: pair[0] for where, pair in EMULATED.items()},
    "worse": {where: pair[1] for where, pair in EMULATED.items()},
    "unrelated": UNRELATED,
    "outside": {"aclnnSin float32 A2": lambda x, y: np.where(abs(x) > 1e7, np.nan, y)},
}


class Changed(NumpyBackend):
    """The option `table` is a key of FAULTS, and `where` is a key of that table, with + for a space."""

    def execute(self, call):
        where = self.setup.options["where"].replace("+", " ")
        x = call.input.view().copy()
        super().execute(call)
        if call.input.dtype == where.split()[1] and call.output.dtype in (
            call.input.dtype,
            "float32",
            "bool",
        ):
            with np.errstate(all="ignore"):
                call.output.view()[...] = FAULTS[self.setup.options["table"]][where](x, call.output.view())


class Careless(NumpyBackend):
    """It dies of each mistake that the vendor's first stage does not look for."""

    def run(self, call):
        args = call.args
        if call.api == "aclnnChunkCat" and args["numChunks"] == 0:
            return Outcome(fatal="crash", cause=signal.strsignal(signal.SIGFPE))
        if call.api == "aclnnSliceV2":
            dies = None not in args.values() and len(args["steps"]) > len(args["axes"])
        elif call.api == "aclnnSplitTensor":
            dies = args["out"] is not None and not args["out"]
        else:
            dies = call.api != "aclnnSinc" and args[call.signature.input] is None
        return Outcome(fatal="crash", cause=signal.strsignal(signal.SIGSEGV)) if dies else super().run(call)


class CrashesOnAnEmptyList(NumpyBackend):
    def crashes(self, call):
        return call.args["tensors"] is not None and not call.args["tensors"]

    def run(self, call):
        if self.crashes(call):
            os.kill(os.getpid(), signal.SIGSEGV)
        return super().run(call)


class CrashesOnNullToo(CrashesOnAnEmptyList):
    def crashes(self, call):
        return not call.args["tensors"]
