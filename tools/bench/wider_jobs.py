"""What the training benchmark runs besides `networks.py`: others' image models, a dynamic length, and decoding."""

from collections.abc import Callable
from functools import partial

import mindspore as ms
import numpy as np
from mindspore import Tensor, nn, ops

from networks import JOBS, DecoderLayer, Job, ids, reals

CLASSES = 100


class Classifier(nn.Cell):
    def __init__(self, body: nn.Cell) -> None:
        super().__init__()
        self.body = body

    def construct(self, images: Tensor, labels: Tensor) -> Tensor:
        return ops.cross_entropy(self.body(images), labels)


def from_mindcv(name: str, by: int) -> Job:
    import mindcv

    net, batch = Classifier(mindcv.create_model(name, num_classes=CLASSES)), 8 // by
    optimizer = nn.SGD(net.trainable_params(), 1e-4, 0.9)
    return Job(net, optimizer, lambda r: [reals(r, batch, 3, 96, 96), ids(r, CLASSES, batch)])


class VaryingLength(Job):
    def compile_step(self) -> Callable[..., Tensor]:
        network, optimizer = self.network.set_train(), self.optimizer

        def error(x: Tensor) -> Tensor:
            return ops.mse_loss(network(x), x)

        gradient = ms.value_and_grad(error, None, optimizer.parameters)

        def step(x: Tensor) -> Tensor:
            loss, gradients = gradient(x)
            optimizer(gradients)
            return loss

        any_length = Tensor(shape=(8, None, 256), dtype=ms.float32)
        compiled: Callable[..., Tensor] = ms.jit(ms.enable_dynamic(x=any_length)(step))
        return compiled


def varying_length(by: int) -> Job:
    layer = nn.TransformerEncoderLayer(256, 4, 1024, dropout=0.0, activation="gelu", batch_first=True)
    net = nn.TransformerEncoder(layer, max(3 // by, 1))
    return VaryingLength(net, nn.Adam(net.trainable_params(), 1e-4), lambda r: [reals(r, 8, r.integers(40, 90), 256)])


class CachingLayer(DecoderLayer):
    """Takes one token, and writes its key and its value to the cache at `places`."""

    def __init__(self, width: int, heads: int, capacity: int) -> None:
        super().__init__(width, heads)
        self.keys, self.values = (ms.Parameter(np.zeros((heads, capacity, width // heads), np.float32)) for _ in "kv")

    def construct(self, x: Tensor, places: Tensor) -> Tensor:
        query, key, value = ops.split(self.attend(self.norm1(x)).reshape(3 * self.heads, 1, -1), self.heads)
        ops.ScatterNdUpdate()(self.keys, places, key)
        ops.ScatterNdUpdate()(self.values, places, value)
        weights = ops.softmax(ops.matmul(query, self.keys.swapaxes(1, 2)) * self.scale)
        x = x + self.mix(ops.matmul(weights, self.values).reshape(x.shape))
        y = self.norm2(x)
        return x + self.down(ops.silu(self.gate(y)) * self.up(y))


class Decoding(Job):
    """It trains nothing, and gives the mean square of its output in place of a loss."""

    def compile_step(self) -> Callable[..., Tensor]:
        layers = self.network

        def step(x: Tensor, places: Tensor) -> Tensor:
            for layer in layers:
                x = layer(x, places)
            return (x * x).mean()

        compiled: Callable[..., Tensor] = ms.jit(step)
        return compiled


def decoding(by: int) -> Job:
    width, heads, capacity = 1024 // by, 8, 1024 // by
    net = nn.CellList([CachingLayer(width, heads, capacity) for _ in range(max(4 // by, 1))])
    by_head = np.arange(heads, dtype=np.int32).reshape(heads, 1)
    return Decoding(
        net, None, lambda r: [reals(r, 1, width), np.stack([by_head, np.full_like(by_head, r.integers(capacity))], -1)]
    )


ALL_JOBS: dict[str, Callable[[int], Job]] = {
    **JOBS,
    "regnet": partial(from_mindcv, "regnet_y_400mf"),
    "shufflenet": partial(from_mindcv, "shufflenet_v2_x1_0"),
    "varying_length": varying_length,
    "decoding": decoding,
}
