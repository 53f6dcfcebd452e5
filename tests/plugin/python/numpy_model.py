"""Runs the source of a random graph in numpy, one step after another.

An input is the caller's array, and so is the result of an update. Every other result has memory of its own.
"""

import numpy as np

EXACT_LIMIT = 2**16  # A sum of 256 whole numbers up to this is exact in float32, in any order.


class Unspecified(Exception):
    """gkfuse may answer this call in more than one way."""


def extent_at(extent, sizes):
    return eval(str(extent), {}, sizes)


def require(condition):
    if not condition:
        raise ValueError("the shapes do not fit")


class _Model:
    """Stands for both `graph` and `ops`."""

    def __init__(self, arrays):
        self.arrays, self.sizes = arrays, {}
        self.outputs, self.bad_gathers = [], []

    def input(self, name, shape, dtype):
        array = self.arrays[name]
        require(array.ndim == len(shape))
        for declared, found in zip(shape, array.shape, strict=True):
            is_named = isinstance(declared, str)
            require(self.sizes.setdefault(declared, found) == found if is_named else declared in (-1, found))
        return array

    def output(self, value):
        self.outputs.append(value)

    def Assign(self, target, value):
        if target.shape != value.shape and np.broadcast_shapes(target.shape, value.shape) == target.shape:
            raise Unspecified("an update by a value that broadcasts")
        require(target.shape == value.shape)
        target[...] = value.copy()
        return target

    def AssignAdd(self, target, x):
        return self.Assign(target, target + self.Assign(target.copy(), x))

    def AssignSub(self, target, x):
        return self.AssignAdd(target, -x)

    def ApplyMomentum(self, weight, velocity, rate, gradient, momentum):
        faster = self.AssignAdd(np.array(velocity * momentum), gradient)
        return self.AssignSub(weight, faster * rate), self.Assign(velocity, faster)

    def Identity(self, x):
        return x.copy()

    def Cast(self, x, dst_type):
        return x.astype(dst_type)

    def Reshape(self, x, shape):
        return x.reshape([extent_at(extent, self.sizes) for extent in shape]).copy()

    def Transpose(self, x, perm):
        return x.transpose(perm).copy()

    def BroadcastTo(self, x, shape):
        kept = [x.shape[axis - len(shape)] if extent == -1 else extent for axis, extent in enumerate(shape)]
        return np.broadcast_to(x, kept).copy()

    def StridedSlice(self, x, begin, end, strides, end_mask):
        ends = [None if end_mask >> axis & 1 else bound for axis, bound in enumerate(end)]
        return x[tuple(map(slice, begin, ends, strides))].copy()

    def Concat(self, *parts, axis):
        return np.concatenate(parts, axis)

    def ReduceSum(self, x, axis, keep_dims):
        return x.sum(axis, keepdims=keep_dims)

    def ReduceMax(self, x, axis, keep_dims):
        return x.max(axis, keepdims=keep_dims)

    def Argmax(self, x, axis):
        return x.argmax(axis)

    def Gather(self, x, indices, axis):
        if all(-x.shape[axis] <= index < x.shape[axis] for index in indices):
            return x.take(indices, axis)
        # It goes on, because a wrong shape in a later step is found before anything runs.
        self.bad_gathers.append(np.zeros((*x.shape[:axis], len(indices), *x.shape[axis + 1 :]), x.dtype))
        return self.bad_gathers[-1]


def run_in_numpy(source, arrays):
    """Updates the arrays and gives the outputs, or raises the ValueError or IndexError that gkfuse must raise."""
    model, values = _Model(arrays), {}
    for line in source.splitlines():
        exec(line, {"graph": model, "ops": model}, values)
        # numpy 1 widens the product of a number and an array without axes.
        values |= {name: np.float32(value) for name, value in values.items() if value.dtype == np.float64}
        if any(value.dtype == np.float32 and (abs(value) > EXACT_LIMIT).any() for value in values.values()):
            raise Unspecified("a value that may be rounded")
    if any(gathered is output and gathered.size for gathered in model.bad_gathers for output in model.outputs):
        raise IndexError("an index is out of range")
    if model.bad_gathers:
        raise Unspecified("a bad index, whose element may never be needed")
    return model.outputs
