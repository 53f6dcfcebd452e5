"""Draws the arguments for one call of a random graph: strided arrays in one block of memory, which they may share."""

import math
from dataclasses import dataclass

import numpy as np
from numpy_model import extent_at

SIZES = [0, 1, 1, 2, 3, 3, 5, 17]  # The last is longer than a vector.
MARGIN = 4  # Elements around each array, which no call may change


@dataclass(frozen=True)
class Layout:
    """Where an array lies in the block, counted in elements."""

    shape: tuple
    order: str
    start: int

    @property
    def span(self):
        return math.prod(self.shape) * (2 if self.order == "stepped" else 1)

    def array_in(self, memory):
        elements = memory[self.start : self.start + self.span]
        match self.order:
            case "transposed":
                return elements.reshape(self.shape[::-1]).T
            case "stepped":
                return elements[::2].reshape(self.shape)
            case "reversed":
                return elements[::-1].reshape(self.shape)
            case "broadcast":
                return np.broadcast_to(elements.reshape(self.shape)[:1] if self.shape else elements[0], self.shape)
        return elements.reshape(self.shape)


@dataclass
class Call:
    layouts: dict
    indices: dict
    content: np.ndarray

    def arguments(self):
        """A new block, and the arrays by name. Two inputs with one layout get the very same array."""
        memory = self.content.copy()
        arrays = {layout: layout.array_in(memory) for layout in self.layouts.values()}
        return memory, {name: arrays[layout] for name, layout in self.layouts.items()} | self.indices

    def __str__(self):
        return "\n".join(f"  {name}: {argument}" for name, argument in (self.layouts | self.indices).items())


def _shapes(graph, sizes, random):
    """Some calls get a 1 that may broadcast, or a shape that is likely to be wrong. The model says which it is."""
    floats = [x for x in graph.inputs if x.name not in graph.index_limits]
    shapes = {x.name: [extent_at(extent, sizes) for extent in x.shape] for x in floats}
    unknown = [(x.name, axis) for x in floats for axis, extent in enumerate(x.shape) if isinstance(extent, str)]
    shape, luck = random.choice(list(shapes.values())), random.random()
    if luck < 0.03:
        shape.append(1)
    elif luck < 0.1 and shape:
        shape[random.randrange(len(shape))] += 1
    elif luck < 0.3 and unknown:
        name, axis = random.choice(unknown)
        shapes[name][axis] = 1
    return {name: tuple(shape) for name, shape in shapes.items()}


def _layouts(graph, shapes, random):
    is_strided, is_shared = random.random() < 0.5, random.random() < 0.5
    layouts, end = {}, 0
    for name, shape in shapes.items():
        orders = ["plain", "transposed", "stepped", "reversed"] + ([] if name in graph.updated else ["broadcast"])
        order, start = random.choice(orders) if is_strided else "plain", end + MARGIN
        if is_shared and layouts and random.random() < 0.7:
            other = random.choice(list(layouts.values()))
            start = max(0, other.start + random.choice([0, 0, 0, 1, -1, other.span // 2]))
            if other.order in orders and random.random() < 0.5:
                order = other.order
        layouts[name] = Layout(shape, order, start)
        end = max(end, start + layouts[name].span)
    return layouts, end + MARGIN


def _indices(limit, random):
    indices = [random.randrange(-limit, limit) if limit else 0 for _ in range(4)]
    if random.random() < 0.2:
        indices[random.randrange(4)] = random.choice([limit, -limit - 1, 2**31 - 1, -(2**31)])
    return np.int32(indices)


def random_call(graph, random):
    while True:
        sizes = {name: random.choice(SIZES) for name in "nm"}
        layouts, length = _layouts(graph, _shapes(graph, sizes, random), random)
        indices = {name: _indices(extent_at(limit, sizes), random) for name, limit in graph.index_limits.items()}
        content = np.random.default_rng(random.getrandbits(32)).integers(-4, 5, length).astype(np.float32)
        call = Call(layouts, indices, content)
        _, arrays = call.arguments()
        # A step that writes two arrays does so in no stated order.
        if not any(len(names) == 2 and np.shares_memory(*map(arrays.get, names)) for names in graph.updates):
            return call
