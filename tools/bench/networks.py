"""Six ordinary MindSpore networks, each with its optimizer and a batch of made-up data."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import mindspore as ms
import numpy as np
from mindspore import Tensor, mint, nn, ops
from numpy.typing import NDArray

Random = np.random.Generator


class Mlp(nn.Cell):
    def __init__(self, features: int, width: int, labels: int) -> None:
        super().__init__()
        hidden = [layer for fan_in in (features, width, width) for layer in (nn.Dense(fan_in, width), nn.ReLU())]
        self.layers = nn.SequentialCell([*hidden, nn.Dense(width, labels)])
        self.loss = ops.SigmoidCrossEntropyWithLogits()

    def construct(self, x: Tensor, labels: Tensor) -> Tensor:
        return self.loss(self.layers(x), labels).mean()


class EncoderLayer(nn.Cell):
    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.scale = 1 / math.sqrt(width // heads)
        self.query, self.key, self.value, self.mix = (nn.Dense(width, width) for _ in range(4))
        self.feed = nn.SequentialCell(nn.Dense(width, 4 * width), nn.GELU(), nn.Dense(4 * width, width))
        self.norm1, self.norm2 = (nn.LayerNorm((width,), epsilon=1e-5) for _ in range(2))

    def by_head(self, x: Tensor) -> Tensor:
        return x.reshape(x.shape[0], x.shape[1], self.heads, -1).transpose(0, 2, 1, 3)

    def construct(self, x: Tensor, mask: Tensor) -> Tensor:
        scores = ops.matmul(self.by_head(self.query(x)), self.by_head(self.key(x)).swapaxes(2, 3))
        context = ops.matmul(ops.softmax(scores * self.scale + mask), self.by_head(self.value(x)))
        x = self.norm1(x + self.mix(context.transpose(0, 2, 1, 3).reshape(x.shape)))
        return self.norm2(x + self.feed(x))


class Bert(nn.Cell):
    def __init__(self, words: int, length: int, width: int, depth: int) -> None:
        super().__init__()
        self.words = nn.Embedding(words, width)
        self.positions = ms.Parameter(ms.common.initializer.initializer("normal", (length, width)))
        self.norm = nn.LayerNorm((width,), epsilon=1e-5)
        self.layers = nn.CellList([EncoderLayer(width, 4) for _ in range(depth)])
        self.head = nn.Dense(width, 2)
        self.loss = nn.SoftmaxCrossEntropyWithLogits(sparse=True, reduction="mean")

    def construct(self, tokens: Tensor, present: Tensor, labels: Tensor) -> Tensor:
        x = self.norm(self.words(tokens) + self.positions)
        mask = (1 - present[:, None, None, :]) * -10000.0
        for layer in self.layers:
            x = layer(x, mask)
        return self.loss(self.head(ops.tanh(x[:, 0])), labels)


class RmsNorm(nn.Cell):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.gain = ms.Parameter(np.ones(width, np.float32))

    def construct(self, x: Tensor) -> Tensor:
        return x * mint.rsqrt(mint.mean(mint.square(x), -1, True) + 1e-6) * self.gain


class DecoderLayer(nn.Cell):
    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.scale = 1 / math.sqrt(width // heads)
        self.attend, self.mix = nn.Dense(width, 3 * width, has_bias=False), nn.Dense(width, width, has_bias=False)
        self.gate, self.up = (nn.Dense(width, 3 * width, has_bias=False) for _ in range(2))
        self.down = nn.Dense(3 * width, width, has_bias=False)
        self.norm1, self.norm2 = RmsNorm(width), RmsNorm(width)

    def construct(self, x: Tensor, future: Tensor) -> Tensor:
        batch, length, width = x.shape
        parts = self.attend(self.norm1(x)).reshape(batch, length, 3 * self.heads, -1).transpose(0, 2, 1, 3)
        query, key, value = ops.split(parts, self.heads, 1)
        scores = (ops.matmul(query, key.swapaxes(2, 3)) * self.scale).masked_fill(future, -1e9)
        x = x + self.mix(ops.matmul(ops.softmax(scores), value).transpose(0, 2, 1, 3).reshape(batch, length, width))
        y = self.norm2(x)
        return x + self.down(mint.nn.functional.silu(self.gate(y)) * self.up(y))


class Gpt(nn.Cell):
    def __init__(self, words: int, length: int, width: int, depth: int) -> None:
        super().__init__()
        self.words = nn.Embedding(words, width)
        self.future = Tensor(np.triu(np.ones((length, length), bool), 1))
        self.layers = nn.CellList([DecoderLayer(width, 4) for _ in range(depth)])
        self.norm = RmsNorm(width)
        self.head = nn.Dense(width, words, has_bias=False)

    def construct(self, tokens: Tensor, following: Tensor) -> Tensor:
        x = self.words(tokens)
        for layer in self.layers:
            x = layer(x, self.future)
        return ops.cross_entropy(self.head(self.norm(x)).flatten(start_dim=0, end_dim=1), following.flatten())


def convolution(fan_in: int, channels: int, size: int, stride: int) -> nn.Cell:
    return nn.SequentialCell(nn.Conv2d(fan_in, channels, size, stride), nn.BatchNorm2d(channels))


class ResidualBlock(nn.Cell):
    def __init__(self, fan_in: int, channels: int) -> None:
        super().__init__()
        stride = channels // fan_in
        self.first, self.second = convolution(fan_in, channels, 3, stride), convolution(channels, channels, 3, 1)
        self.skip = convolution(fan_in, channels, 1, stride) if stride > 1 else nn.Identity()

    def construct(self, x: Tensor) -> Tensor:
        return ops.relu(self.second(ops.relu(self.first(x))) + self.skip(x))


class ResNet(nn.Cell):
    def __init__(self, width: int, depth: int) -> None:
        super().__init__()
        widths = [width * scale for scale in (1, 2, 4) for _ in range(depth)]
        blocks = [ResidualBlock(fan_in, channels) for fan_in, channels in zip([width, *widths], widths, strict=False)]
        self.layers = nn.SequentialCell([convolution(3, width, 3, 1), nn.ReLU(), *blocks])
        self.head = nn.Dense(widths[-1], 10)
        self.loss = nn.SoftmaxCrossEntropyWithLogits(sparse=True, reduction="mean")

    def construct(self, images: Tensor, labels: Tensor) -> Tensor:
        return self.loss(self.head(self.layers(images).mean((2, 3))), labels)


class Lstm(nn.Cell):
    def __init__(self, words: int, width: int) -> None:
        super().__init__()
        self.width = width
        self.words = nn.Embedding(words, width)
        self.cell = nn.LSTMCell(width, width)
        self.head = nn.Dense(width, 10)
        self.loss = nn.CrossEntropyLoss()

    def construct(self, tokens: Tensor, labels: Tensor) -> Tensor:
        state = (ops.zeros((tokens.shape[1], self.width)),) * 2
        for x in ops.unstack(self.words(tokens)):
            state = self.cell(x, state)
        return self.loss(self.head(state[0]), labels)


class WideAndDeep(nn.Cell):
    def __init__(self, features: int, fields: int, embedding: int, width: int) -> None:
        super().__init__()
        self.wide, self.embedding = nn.Embedding(features, 1), nn.Embedding(features, embedding)
        sizes = [fields * embedding, width, width // 2, width // 4]
        hidden = [nn.Dense(a, b, activation="relu") for a, b in zip(sizes, sizes[1:], strict=False)]  # noqa: RUF007
        self.deep = nn.SequentialCell([*hidden, nn.Dense(sizes[-1], 1)])
        self.loss = nn.BCEWithLogitsLoss()

    def construct(self, ids: Tensor, weights: Tensor, clicks: Tensor) -> Tensor:
        weights = weights.expand_dims(2)
        deep = self.deep((self.embedding(ids) * weights).reshape(ids.shape[0], -1))
        return self.loss((self.wide(ids) * weights).sum(1) + deep, clicks)


@dataclass
class Job:
    network: nn.Cell
    optimizer: nn.Optimizer
    batch: Callable[[Random], list[NDArray[np.generic]]]
    clips: bool = False

    def compile_step(self) -> Callable[..., Tensor]:
        """A function that trains on one batch, and returns the loss."""
        gradient = ms.value_and_grad(self.network.set_train(), None, self.optimizer.parameters)
        optimizer, clips = self.optimizer, self.clips

        def step(*batch: Tensor) -> Tensor:
            loss, gradients = gradient(*batch)
            optimizer(ops.clip_by_global_norm(gradients, 1.0) if clips else gradients)
            return loss

        compiled: Callable[..., Tensor] = ms.jit(step)
        return compiled


def reals(random: Random, *shape: int) -> NDArray[np.generic]:
    return random.standard_normal(shape, np.float32)


def ids(random: Random, limit: int, *shape: int) -> NDArray[np.generic]:
    return random.integers(limit, size=shape, dtype=np.int32)


def flags(random: Random, share: float, *shape: int) -> NDArray[np.generic]:
    return (random.random(shape) < share).astype(np.float32)


# Each takes a divisor for its sizes, with which tests get the same graph in a small size.
def mlp(by: int) -> Job:
    net, batch = Mlp(784 // by, 1024 // by, 100), 512 // by
    optimizer = nn.Adam(net.trainable_params(), 1e-4)
    return Job(net, optimizer, lambda r: [reals(r, batch, 784 // by), flags(r, 0.1, batch, 100)])


def bert(by: int) -> Job:
    net, length = Bert(30522 // by, 128 // by, 256 // by, max(4 // by, 1)), 128 // by
    optimizer = nn.AdamWeightDecay(net.trainable_params(), 2e-5, weight_decay=0.01)
    return Job(net, optimizer, lambda r: [ids(r, 30522 // by, 8, length), flags(r, 0.9, 8, length), ids(r, 2, 8)], True)


def gpt(by: int) -> Job:
    net, length = Gpt(8192 // by, 128 // by, 256 // by, max(4 // by, 1)), 128 // by
    optimizer = nn.AdamWeightDecay(net.trainable_params(), 1e-4, weight_decay=0.1)
    return Job(net, optimizer, lambda r: [ids(r, 8192 // by, 8, length) for _ in range(2)], True)


def resnet(by: int) -> Job:
    net, batch = ResNet(16 // by, max(3 // by, 1)), 32 // by
    optimizer = nn.Momentum(net.trainable_params(), 0.01, 0.9, weight_decay=1e-4)
    return Job(net, optimizer, lambda r: [reals(r, batch, 3, 32, 32), ids(r, 10, batch)])


def lstm(by: int) -> Job:
    net, batch = Lstm(10000 // by, 256 // by), 64 // by
    optimizer = nn.Adam(net.trainable_params(), 1e-3)
    return Job(net, optimizer, lambda r: [ids(r, 10000 // by, 32 // by, batch), ids(r, 10, batch)], True)


def wide_and_deep(by: int) -> Job:
    net, batch = WideAndDeep(200_000 // by, 39, 16, 512 // by), 2048 // by
    optimizer = nn.Adam(net.trainable_params(), 1e-4)
    return Job(
        net,
        optimizer,
        lambda r: [ids(r, 200_000 // by, batch, 39), np.abs(reals(r, batch, 39)), flags(r, 0.25, batch, 1)],
    )


JOBS = {job.__name__: job for job in (mlp, bert, gpt, resnet, lstm, wide_and_deep)}
