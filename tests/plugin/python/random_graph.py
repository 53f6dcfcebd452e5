"""Writes a small random graph as Python source, which gkfuse and the numpy model can both run.

An extent is a number, or the text of an expression in the sizes n and m. Shapes and constants come from very few,
because compiling is the cost, and a kernel that was seen before comes from the cache.
"""

import math
import random
from dataclasses import dataclass, field

STATIC_SHAPES = [(4, 4), (4, 4), (2, 4)]
DYNAMIC_SHAPES = [("n", 4), ("n", 4), ("n", 4), ("n", "m")]
STEP_COUNTS = [2, 2, 2, 2, 3, 3, 3, 4, 4, 5, 6, 8]
# Begin, end and step: with negative bounds, bounds that are clipped, and one slice that is empty.
SLICES = [(1, 3, 1), (-2, 99, 1), (-99, 99, 2), (-1, -99, -1), (99, 0, -2), (0, -1, 1), (3, 1, 1)]
MOST_INPUTS = 4


@dataclass(frozen=True)
class Value:
    name: str
    shape: tuple
    storage: str = ""  # The input whose memory it is, if any

    def __str__(self):
        return self.name


@dataclass
class RandomGraph:
    lines: list = field(default_factory=list)
    inputs: list = field(default_factory=list)
    index_limits: dict = field(default_factory=dict)  # For each input of indices, the extent that it picks from
    updates: list = field(default_factory=list)  # For each step that writes, the inputs that it writes
    returned_inputs: list = field(default_factory=list)  # For each output, the updated input that it is, or None

    @property
    def updated(self):
        return {name for names in self.updates for name in names}

    @property
    def source(self):
        return "\n".join(self.lines)


def is_static(extent):
    return isinstance(extent, int)


def product_of(extents):
    factors = [f"({extent})" if "+" in str(extent) else str(extent) for extent in extents if extent != 1]
    return math.prod(extents) if all(map(is_static, extents)) else "*".join(factors)


def with_extents(shape, axis, *extents):
    return (*shape[:axis], *extents, *shape[axis + 1 :])


def broadcasts_to(shape, whole):
    return len(shape) <= len(whole) and all(a in (1, b) for a, b in zip(shape[::-1], whole[::-1], strict=False))


class _Writer:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.graph, self.values, self.unread = RandomGraph(), [], []
        is_dynamic = self.random.random() < 0.5
        self.has_names = is_dynamic and self.random.random() < 0.4
        self.values.append(self.input(self.random.choice(DYNAMIC_SHAPES if is_dynamic else STATIC_SHAPES)))

    def write(self):
        weights = {
            self.arithmetic: 5,
            self.update: 6,
            self.momentum: 1,
            self.copy: 3,
            self.reshape: 2,
            self.transpose: 1,
            self.broadcast: 1,
            self.slice: 2,
            self.concat: 2,
            self.reduce: 2,
            self.gather: 1,
        }
        steps = self.random.choice(STEP_COUNTS)
        # A step gives nothing if it does not suit the operand that it drew.
        while steps:
            (step,) = self.random.choices(list(weights), list(weights.values()))
            steps -= step(self.random.choice(self.values + self.values[-1:] * 2)) is not None
        # No step is dead, so none of their errors may be optimised away.
        outputs = self.unread + self.random.choices(self.values, k=self.random.choice([0, 1, 1, 2]))
        self.random.shuffle(outputs)
        for value in outputs or self.values[-1:]:
            self.graph.lines.append(f"graph.output({value})")
            self.graph.returned_inputs.append(value.storage if value.storage in self.graph.updated else None)
        return self.graph

    # Operands and results

    def spelled(self, shape):
        return [extent if is_static(extent) or (self.has_names and extent in ("n", "m")) else -1 for extent in shape]

    def input(self, shape, dtype="float32"):
        name = f"x{len(self.graph.inputs)}"
        self.graph.lines.append(f"{name} = graph.input({name!r}, {self.spelled(shape)}, {dtype!r})")
        self.graph.inputs.append(Value(name, shape, name))
        return self.graph.inputs[-1]

    def partner(self, suits, shape):
        """A value that `suits`, or else a new input of this shape."""
        known = [value for value in self.values if suits(value)]
        if known and (len(self.graph.inputs) >= MOST_INPUTS or self.random.random() < 0.5):
            return self.random.choice(known)
        self.values.append(self.input(shape))
        return self.values[-1]

    def alike(self, x):
        return self.partner(lambda value: value.shape == x.shape, x.shape)

    def result(self, formula, shape, *operands, storage=""):
        value = Value(f"v{len(self.values)}", tuple(shape), storage)
        self.graph.lines.append(f"{value} = {formula}")
        self.values.append(value)
        self.unread = [other for other in self.unread if other not in operands] + ([] if storage else [value])
        return value

    def axis_of(self, x, suits=lambda extent: True):
        axes = [axis for axis, extent in enumerate(x.shape) if suits(extent)]
        return self.random.choice(axes) if axes else None

    # Steps

    def arithmetic(self, x):
        if self.random.random() < 0.2:
            return self.result(f"{x} * 2", x.shape, x)
        shape = self.random.choice([x.shape, x.shape, x.shape[1:]])
        y = self.partner(lambda value: broadcasts_to(value.shape, x.shape), shape)
        return self.result(f"{x} {self.random.choice('+*')} {y}", x.shape, x, y)

    def update(self, _):
        target = self.random.choice([value for value in self.values if value.storage])
        op, x = self.random.choice(["Assign", "AssignAdd", "AssignSub"]), self.alike(target)
        self.graph.updates.append([target.storage])
        return self.result(f"ops.{op}({target}, {x})", target.shape, x, storage=target.storage)

    def momentum(self, _):
        weight = self.random.choice([value for value in self.values if value.storage])
        velocity = self.partner(
            lambda v: v.shape == weight.shape and v.storage not in ("", weight.storage), weight.shape
        )
        gradient = self.alike(weight)
        self.graph.updates.append([weight.storage, velocity.storage])
        formula = f"ops.ApplyMomentum({weight}, {velocity}, 2.0, {gradient}, 3.0)[0]"
        return self.result(formula, weight.shape, gradient, storage=weight.storage)

    def copy(self, x):
        x = self.random.choice([x, *(value for value in self.values if value.storage)])
        return self.result(self.random.choice([f"ops.Identity({x})", f"{x} * 1"]), x.shape, x)

    def reshape(self, x):
        unknown = [extent for extent in x.shape if not is_static(extent)]
        known = math.prod(filter(is_static, x.shape))
        rest = self.random.choice([(), (2,), (2,), (2, 2)])
        if known == 0 or known % math.prod(rest):
            return None
        extent = product_of([*unknown, known // math.prod(rest)])
        is_stated = self.has_names and set(unknown) <= {"n", "m"} and self.random.random() < 0.7
        return self.result(f"ops.Reshape({x}, shape={[extent if is_stated else -1, *rest]})", (extent, *rest), x)

    def transpose(self, x):
        if len(x.shape) < 2:
            return None
        perm = [*range(1, len(x.shape)), 0]
        return self.result(f"ops.Transpose({x}, perm={perm})", [x.shape[axis] for axis in perm], x)

    def broadcast(self, x):
        if len(x.shape) > 2:
            return None
        shape = (2, *(4 if extent == 1 else extent for extent in x.shape))
        return self.result(f"ops.BroadcastTo({x}, shape={[e if is_static(e) else -1 for e in shape]})", shape, x)

    def slice(self, x):
        if (axis := self.axis_of(x, is_static)) is None:
            return None
        bounds = self.random.choice(SLICES)
        begin, end, strides = ([whole] * axis + [bound] for whole, bound in zip((0, 0, 1), bounds, strict=True))
        formula = f"ops.StridedSlice({x}, {begin=}, {end=}, {strides=}, end_mask={2**axis - 1})"
        return self.result(formula, with_extents(x.shape, axis, len(range(x.shape[axis])[slice(*bounds)])), x)

    def concat(self, x):
        if (axis := self.axis_of(x)) is None:
            return None
        shape = self.random.choice([x.shape, with_extents(x.shape, axis, 2 if is_static(x.shape[axis]) else "m")])
        y = self.partner(lambda value: value.shape == shape, shape)
        a, b = x.shape[axis], y.shape[axis]
        extent = a + b if is_static(a) else f"{a}+{b}"
        return self.result(f"ops.Concat({x}, {y}, {axis=})", with_extents(x.shape, axis, extent), x, y)

    def reduce(self, x):
        op = self.random.choice(["ReduceSum", "ReduceSum", "ReduceMax", "Argmax"])
        # numpy has no maximum of nothing.
        if (axis := self.axis_of(x, lambda extent: op == "ReduceSum" or (is_static(extent) and extent > 0))) is None:
            return None
        if op == "Argmax":
            return self.result(
                f"ops.Cast(ops.Argmax({x}, {axis=}), dst_type='float32')", with_extents(x.shape, axis), x
            )
        keep_dims = self.random.random() < 0.5
        shape = with_extents(x.shape, axis, *[1] * keep_dims)
        return self.result(f"ops.{op}({x}, {axis=}, {keep_dims=})", shape, x)

    def gather(self, x):
        if (axis := self.axis_of(x, lambda extent: extent != 0)) is None:
            return None
        indices = self.input((4,), "int32")
        self.graph.index_limits[indices.name] = x.shape[axis]
        return self.result(f"ops.Gather({x}, {indices}, {axis=})", with_extents(x.shape, axis, 4), x)


def random_graph(seed):
    return _Writer(seed).write()
