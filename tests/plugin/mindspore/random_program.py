"""Writes a random cell that mixes arithmetic with views and updates in place, and draws the data for its calls.

Each step proposes a line, which stays if the numpy reading can run it at the sizes of every call. So no step needs a
rule for shapes. Only spellings that MindSpore's graph mode runs on the CPU are proposed: it has no kernel for `fill_`,
`zero_` and `clamp_`, drops `sub_` and `masked_fill_` without a word, and refuses to write through a view with strides.
"""

import random
from dataclasses import dataclass, field

import numpy as np
import numpy_reading

WEIGHT_SHAPES = [(4, 4), (4, 4), (2, 4), (4,)]
# The rows of x and y in each call.
DYNAMIC_ROWS = [[(3, 3), (1, 1), (5, 5)], [(2, 2), (6, 6), (1, 1)], [(3, 3), (5, 1), (2, 2)], [(1, 3), (2, 2), (6, 1)]]
DISABLED_OPERATORS = [
    *("Add", "Mul", "Sub", "ReduceSum", "Split", "Reshape", "Transpose", "TransposeExtView", "ExpandDimsView"),
    *("NarrowView", "Assign", "AssignAdd", "ApplyMomentum", "InplaceAddExt", "InplaceMul", "InplaceCopy"),
]
# A large epsilon keeps a small gradient from magnifying its own rounding.
OPTIMIZERS = [
    "nn.Momentum([{}], 0.25, 0.5)",
    "nn.Adam([{}], 0.25, beta1=0.5, beta2=0.75, eps=0.25)",
    "nn.Adagrad([{}], 0.5, 0.25)",
    "nn.RMSProp([{}], 0.25, 0.5, 0.5)",
    "nn.AdaMax([{}], 0.25, beta1=0.5, beta2=0.75, eps=0.25)",
]
THRESHOLD = 0.3141  # No value comes near it, so rounding decides no comparison.
LARGEST_VALUE = 64
EXPORT_EVERY = 3  # An export and its run cost as much as all the rest.

TEMPLATE = """\
class Net(nn.Cell):
    def __init__(self):
        super().__init__()
{members}

    @ms.jit
    def construct(self, x, y):
{body}

    def between_calls(self):
{changes}
"""


@dataclass
class Program:
    calls: list  # The arrays x and y of each
    is_dynamic: bool
    is_exported: bool
    options: dict  # For gkfuse.mindspore.enable
    weights: list = field(default_factory=list)
    members: list = field(default_factory=list)
    body: list = field(default_factory=list)
    changes: list = field(default_factory=list)

    @property
    def source(self):
        parts = {"members": self.members, "body": self.body, "changes": self.changes or ["pass"]}
        return TEMPLATE.format_map({name: "\n".join(" " * 8 + line for line in part) for name, part in parts.items()})

    def __str__(self):
        shapes = [[array.shape for array in call] for call in self.calls]
        return f"{self.source}\n# Options {self.options}, {'dynamic' if self.is_dynamic else 'static'} shapes {shapes}"

    def examples(self, ms):
        """The arguments that declare the shapes."""
        if self.is_dynamic:
            return [ms.Tensor(shape=[None, 4], dtype=ms.float32) for _ in "xy"]
        return [ms.Tensor(array.copy()) for array in self.calls[0]]


class _Writer:
    def __init__(self, generator, is_exported):
        self.random, self.arrays = generator, np.random.default_rng(generator.getrandbits(32))
        is_dynamic, static_rows = self.chance(0.3), [(self.pick(2, 4, 4),) * 2] * self.pick(2, 2, 3)
        calls = [
            [self.eighths((n, 4)) for n in rows] for rows in (self.pick(*DYNAMIC_ROWS) if is_dynamic else static_rows)
        ]
        options = {"check": self.chance(0.3)}
        if self.chance(0.25):
            options["disabled_operators"] = self.random.sample(DISABLED_OPERATORS, self.pick(1, 2, 4))
        self.program = Program(calls, is_dynamic, is_exported, options)
        # One scope for each call, in which the lines so far have run.
        self.scopes = [numpy_reading.modules() | {"self": numpy_reading.Cell()} for _ in calls]
        for scope, call in zip(self.scopes, calls, strict=True):
            scope["x"], scope["y"] = (numpy_reading.Tensor(array.copy()) for array in call)
        self.values, self.unread = ["x", "y"], []
        self.writable = {"x", "y"}
        self.weights = [self.weight(self.eighths(self.pick(*WEIGHT_SHAPES))) for _ in range(self.pick(1, 2, 2))]
        self.values += self.weights
        self.writable.update(self.weights)

    def write(self):
        weights = {
            self.arithmetic: 7,
            self.reduction: 2,
            self.product: 1,
            self.concat: 1,
            self.along_an_axis: 2,
            self.window: 1,
            self.foreign_operator: 2,
            self.several_results: 2,
            self.reshape: 3,
            self.rearrangement: 3,
            self.view: 4,
            self.copy: 2,
            self.captured_tensor: 1,
            self.update: 7,
            self.partial_update: 1,
            self.update_through_view: 1,
            self.update_behind_view: 2,
            self.optimizer: 1,
            self.moving_average: 1,
            self.counter: 1,
        }
        if self.program.is_exported:  # `gkfuse run` has no MindSpore to leave these to.
            del weights[self.foreign_operator], weights[self.partial_update]
        length = self.random.randint(3, 9)
        while len(self.program.body) < length:
            (step,) = self.random.choices(list(weights), list(weights.values()))
            step(self.pick(*self.values, *self.unread, *self.weights))
        # The first gives gkfuse something to fuse in any case.
        results = [f"{self.pick(*self.values)} * 2 + 1", *self.unread]
        results += self.random.choices(self.values, k=self.pick(0, 1, 2))
        self.program.body.append(f"return {', '.join(results)},")
        return self.program

    # Draws

    def pick(self, *choices):
        return self.random.choice(choices)

    def chance(self, share):
        return self.random.random() < share

    def eighths(self, shape):
        return np.float32(self.arrays.integers(-12, 13, shape) / 8)

    def shapes(self, x):
        return [eval(x, scope).shape for scope in self.scopes]

    def rank(self, x):
        return len(self.shapes(x)[0])

    def axis(self, x):
        return self.random.randrange(max(1, self.rank(x)))

    def static_axis(self, x):
        """An axis that has one extent in all calls, and that extent. Without such an axis the extent is 0."""
        axes = [
            (axis, extents[0])
            for axis, extents in enumerate(zip(*self.shapes(x), strict=True))
            if len(set(extents)) == 1
        ]
        return self.pick(*axes) if axes else (0, 0)

    def lies_in_weight(self, x):
        scope = self.scopes[0]
        weights = [getattr(scope["self"], name) for name in self.program.weights]
        return any(np.shares_memory(eval(x, scope).data, weight.data) for weight in weights)

    def alike(self, x):
        return self.pick(*(other for other in self.values if self.shapes(other) == self.shapes(x)))

    def index(self, x):
        axis, extent = self.static_axis(x)
        if self.program.is_dynamic and self.chance(0.3):
            return self.pick(":1", "-1:", "::2", "0")
        return ":, " * axis + self.pick("1:", ":-1", "::2", "1:3", "0", "-1", str(extent // 2))

    def part(self, x, index):
        """MindSpore orders a slice of a parameter against none of its writes, so that is taken from a product."""
        return f"({x} * 2)[{index}]" if self.lies_in_weight(x) and ":" in index else f"{x}[{index}]"

    # Lines

    def member(self, prefix, formula):
        name = f"self.{prefix}{len(self.program.members)}"
        self.program.members.append(f"{name} = {formula}")
        for scope in self.scopes:
            exec(self.program.members[-1], scope)
        return name

    def weight(self, array):
        name = f"w{len(self.program.members)}"
        self.program.weights.append(name)
        return self.member("w", f"ms.Parameter({_literal(array)}, {name!r})")

    def state(self, line, *operands):
        """Adds the line if it runs."""
        try:
            for scope in self.scopes:
                exec(line, scope)
        except (ValueError, IndexError):
            return False
        self.program.body.append(line)
        self.unread = [name for name in self.unread if name not in operands]
        return True

    def define(self, formula, *operands, is_writable=True):
        # MindSpore merges equal formulas, also where one of the results is then updated.
        if any(line.endswith(f"= {formula}") for line in self.program.body):
            return None
        try:
            shapes = self.shapes(formula)
        except (ValueError, IndexError):
            return None
        if any(0 in shape or len(shape) > 3 for shape in shapes):
            return None
        name = f"v{len(self.program.body)}"
        self.state(f"{name} = {formula}", *operands)
        self.values.append(name)
        self.unread.append(name)
        if is_writable:
            self.writable.add(name)
        return name

    # Steps that compute

    def arithmetic(self, x):
        y = self.pick(self.alike(x), *self.random.choices(self.values, k=2))
        if self.chance(0.3):
            self.define(self.pick(f"{x} * 0.5", f"{x} + 0.25", f"-{x}", f"{x}.abs()", f"ops.relu({x})"), x)
            return
        formulas = [f"{x} + {y}", f"{x} - {y}", f"{x} * {y}", f"{x} * {y} + {x}", f"{x} / ({y}.abs() + 1)"]
        formulas += [
            f"ops.maximum({x}, {y})",
            f"ops.where({x} > {THRESHOLD}, {x}, {y})",
            f"({x} * {y}).clamp(-1.0, 1.0)",
        ]
        self.define(self.pick(*formulas), x, y)

    def reduction(self, x):
        if self.rank(x):
            formula = self.pick("{}.sum({})", "{}.sum({}, keepdim=True)", "{}.mean({}, keepdim=True)", "{}.amax({})")
            self.define(formula.format(x, self.axis(x)), x)

    def product(self, x):
        y = self.pick(*self.values)
        if self.rank(x) == self.rank(y) == 2:
            self.define(f"ops.matmul({x}, {y}{self.pick('', '.T')}) * 0.25", x, y)

    def concat(self, x):
        y = self.pick(self.alike(x), self.pick(*self.values))
        self.define(f"ops.concat(({x}, {y}), {self.axis(x)})", x, y)

    def foreign_operator(self, x):
        """One that gkfuse leaves to MindSpore."""
        if self.rank(x):
            self.define(f"ops.cummax({x}, {self.axis(x)})[0]", x)

    def along_an_axis(self, x):
        if self.rank(x):
            axis = self.axis(x)
            formulas = [f"ops.cumsum({x}, {axis})", f"ops.flip({x}, ({axis},))", f"ops.max({x}, {axis})[0]"]
            formulas += [f"ops.gather({x}, ms.Tensor([0, -1, 0]), {axis})", f"ops.pad({x}, (1, 2), value=0.5)"]
            formulas += [f"ops.sort({x}, {axis})[0]"]
            self.define(self.pick(*formulas), x)

    def window(self, x):
        """It takes a matrix for an image with rows of four channels."""
        if self.rank(x) == 2 and all(shape[1] == 4 for shape in self.shapes(x)):
            image, groups = f"ops.stack(({x}, -{x}, {x} * 0.5), 2).expand_dims(2)", self.pick(1, 4)
            filters = self.member("f", _literal(self.eighths((4, 4 // groups, 1, 2))))
            formulas = [f"ops.conv2d({image}, {filters}, groups={groups})", f"ops.MaxPool((1, 2))({image})"]
            self.define(f"{self.pick(*formulas)}.squeeze(2) * 0.25", x)

    def several_results(self, x):
        axis, extent = self.static_axis(x)
        if axis == self.rank(x) - 1 and extent == 4 and self.chance(0.4):
            self.define(f"{self.member('norm', 'nn.LayerNorm((4,), epsilon=0.25)')}({x})", x)
        elif extent in (2, 4):
            formulas = [f"ops.split({x}, {extent // 2}, {axis})", f"ops.unstack({x}, {axis})", f"{x}.chunk(2, {axis})"]
            views = [f"mint.chunk({x}, 2, {axis})", f"mint.split({x}, {extent // 2}, {axis})"]
            formula, parts = self.pick(*formulas, *views), f"parts{len(self.program.body)}"
            self.state(f"{parts} = {formula}", x)
            for part in self.pick([0, 1], [0, 1], [1]):
                self.define(f"{parts}[{part}]", is_writable=False)

    def captured_tensor(self, x):
        shape = self.pick((), (1,), (4,))
        # Not 0 or 1, which MindSpore itself would simplify away for good.
        content = np.full(shape, 0.5, np.float32) if self.chance(0.7) else self.eighths(shape)
        captured = self.member("c", _literal(content))
        self.program.changes.append(f"{captured}.copy_({_literal(self.eighths(shape))})")
        self.define(f"{x} {self.pick('*', '+')} {captured}", x)

    # Steps that only move data

    def reshape(self, x):
        shapes = ["(-1,)", "(-1, 2)", "(-1, 4)", "(-1, 2, 2)"]
        if self.rank(x):
            shapes += [f"({x}.shape[0], 2, -1)", f"({x}.shape[0] * 2, -1)", f"({x}.shape[-1], -1)"]
        reshapes = [f"{x}.{method}({self.pick(*shapes)})" for method in ("reshape", "reshape", "view")]
        self.define(self.pick(*reshapes, f"{x}.expand_dims({self.axis(x)})"), x, is_writable=False)

    def rearrangement(self, x):
        """Views in eager code, of which graph mode makes copies."""
        axis, extent = self.static_axis(x)
        formulas = [self.part(x, self.index(x))] * 3 + [f"{x}.broadcast_to((2,) + {x}.shape)"]
        if self.rank(x) > 1:
            formulas += [f"{x}.T", f"{x}.swapaxes(0, 1)", f"{x}.transpose({(*range(1, self.rank(x)), 0)})"]
        if extent:
            formulas += [f"{x}.squeeze({axis})"] * 3 if extent == 1 else [f"{x}.narrow({axis}, 1, {extent // 2})"]
        self.define(self.pick(*formulas), x)

    def view(self, x):
        axis, extent = self.static_axis(x)
        formulas = [f"mint.unsqueeze({x}, {self.axis(x)})", f"mint.broadcast_to({x}, (2,) + {x}.shape)"]
        if self.rank(x) > 1:
            formulas += [f"mint.transpose({x}, 0, 1)", f"mint.permute({x}, {(*range(1, self.rank(x)), 0)})"]
        if extent > 1:
            formulas.append(f"mint.narrow({x}, {axis}, 1, {extent // 2})")
        if extent > 1 and self.rank(x) > 1:  # MindSpore misreads a view that has no axes.
            formulas.append(f"mint.select({x}, {axis}, 1)")
        self.define(self.pick(*formulas), x, is_writable=False)

    def copy(self, x):
        x = self.pick(x, *self.weights)
        self.define(self.pick(f"{x}.copy()", f"{x} * 1", f"{x} + 0", f"ops.Identity()({x})"), x, is_writable=False)

    # Steps that write

    def update(self, target):
        if target not in self.writable:
            return
        x = self.alike(target)
        value = self.pick(x, f"{x} * 0.5", f"{x} + {self.alike(target)}")
        by_number = ["{} += 1", "{} *= 0.5", "{} /= 2", "{}.mul_(0.5)", "{}.add_(0.25)", "{}.div_(2.0)"]
        by_tensor = ["{} += {}", "{} -= {}", "{} *= {}", "{}.add_({})", "{}.mul_({})", "{}.copy_({})"]
        assignments = ["ops.assign({}, {})", "ops.assign_add({}, {})", "ops.assign_sub({}, {})"]
        lines = self.pick(by_number, by_tensor, *[assignments] * 2 * (target in self.weights))
        self.state(self.pick(*lines).format(target, value), *([] if lines is by_number else [x]))
        if target in self.weights and self.chance(0.3):
            self.copy(target)

    def partial_update(self, target):
        if target not in self.writable:
            return
        index, sign = self.index(target), self.pick("=", "=", "+=")
        if target in self.weights and ":" in index:
            # MindSpore loses the write if the index is one bare slice, and += would read a slice.
            index, sign = index if "," in index else f"{index}, :", "="
        self.state(f"{target}[{index}] {sign} {self.pick('0.5', self.part(self.alike(target), index))}")

    def update_through_view(self, x):
        if x in self.writable and (view := self.define(f"mint.unsqueeze({x}, 0)")):
            self.update(view)

    def update_behind_view(self, _):
        weight = self.pick(*self.weights)
        self.pick(self.reshape, self.view, self.several_results)(weight)
        self.update(weight)

    def optimizer(self, _):
        weight = self.pick(*self.weights)
        optimizer, x = self.member("optimizer", self.pick(*OPTIMIZERS).format(weight)), self.alike(weight)
        self.state(f"{optimizer}(({self.pick(x, f'{x} * 0.5')},))", x)
        if self.chance(0.5):
            self.copy(weight)

    def moving_average(self, _):
        weight = self.pick(*self.weights)
        average = self.weight(self.eighths(self.shapes(weight)[0]))
        in_two_steps = [f"{average} *= 0.75", f"{average} += {weight} * 0.25"]
        for line in self.pick(in_two_steps, [f"{average} = {average} * 0.75 + {weight} * 0.25"]):
            self.state(line)
        self.values.append(average)

    def counter(self, x):
        count = self.weight(self.pick(np.int32, np.int32, np.float32)(self.pick(0, [1])))
        self.state(self.pick("{} += 1", "{}.add_(1)", "ops.assign_add({}, 1)").format(count))
        self.define(f"{x} * {count}.astype(ms.float32)", x)


def _literal(array):
    return f"ms.Tensor(np.array({array.tolist()}, np.{array.dtype}))"


def _stays_small(program):
    """Then an absolute tolerance covers what is lost where large values cancel."""
    net = numpy_reading.load(program.source.replace("return ", "self.locals = locals(); return ")).Net()
    for call in program.calls:
        net(*(numpy_reading.Tensor(array.copy()) for array in call))
        values = [*net.locals.values(), *vars(net).values()]
        if any((abs(x.data) > LARGEST_VALUE).any() for x in values if isinstance(x, numpy_reading.Tensor)):
            return False
        net.between_calls()
    return True


def random_program(seed):
    generator = random.Random(seed)
    while not _stays_small(program := _Writer(generator, is_exported=seed % EXPORT_EVERY == 0).write()):
        pass
    return program
