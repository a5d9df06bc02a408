"""Libraries that differ only in how they round, or in the order of a sum."""

import numpy as np

from conformance import NumpyBackend


class Nearest(NumpyBackend):
    def compute(self, values, call):
        if call.dtypes[0] != call.dtypes[1] or not values.size:
            return super().compute(values, call)
        return self.narrowed(np.asarray(self.exact(values.astype(np.float64), call)), values.dtype)

    def exact(self, x, call):
        if call.api == "aclnnSoftmax":
            e = np.exp(x - x.max(call["dim"], keepdims=True))
            return e / e.sum(call["dim"], keepdims=True)
        if call.api == "aclnnReduceSum":
            axes = [dim % x.ndim for dim in call["dims"]] if call["dims"] and x.ndim else range(x.ndim)
            rows = np.moveaxis(x, axes, range(-len(axes), 0)).reshape(call.output.size, -1)
            return self.total(rows).reshape(call.output.shape)
        return np.log1p(x)

    def total(self, rows):
        return rows.sum(1)

    def narrowed(self, true, dtype):
        return true.astype(dtype)


class TowardZero(Nearest):
    def narrowed(self, true, dtype):
        nearest = true.astype(dtype)
        too_large = (abs(nearest) > abs(true)) & np.isfinite(nearest)
        return np.where(too_large, np.nextafter(nearest, dtype.type(0)), nearest)


class Forward(Nearest):
    def total(self, rows):
        return rows.astype(np.float32).cumsum(1)[:, -1]


class Backward(Forward):
    def total(self, rows):
        return super().total(rows[:, ::-1])
