"""Reads what MindSpore exports, and compares with what MindSpore computes."""

import json
import subprocess
from pathlib import Path

import mindspore as ms
import numpy as np
import pytest
from mindspore import mint, nn, ops
from program import gkfuse, results_of

import networks

RANDOM = np.random.default_rng(0)
ROWS = RANDOM.standard_normal((4, 6), np.float32)


def lenet():
    stages = [[nn.Conv2d(a, b, 5, pad_mode="valid"), nn.ReLU(), nn.MaxPool2d(2, 2)] for a, b in ((1, 6), (6, 16))]
    head = [nn.Flatten(), nn.Dense(400, 120), nn.ReLU(), nn.Dense(120, 84), nn.ReLU(), nn.Dense(84, 10)]
    return nn.SequentialCell(stages[0] + stages[1] + head), {
        "input_data": RANDOM.standard_normal((2, 1, 32, 32), np.float32)
    }


def resnet():
    stem = [networks.convolution(3, 8, 7, 2), nn.ReLU(), nn.MaxPool2d(3, 2, "pad", 1)]
    blocks = [networks.ResidualBlock(a, b) for a, b in ((8, 8), (8, 16), (16, 16), (16, 32))]
    net = nn.SequentialCell([*stem, *blocks, nn.AvgPool2d(2), nn.Flatten(), nn.Dense(32, 10)])
    return net, {"input_data": RANDOM.standard_normal((2, 3, 32, 32), np.float32)}


class Encoder(networks.Bert):
    def construct(self, tokens, present):
        x = self.norm(self.words(tokens) + self.positions)
        for layer in self.layers:
            x = layer(x, (1 - present[:, None, None, :]) * -10000.0)
        return x, self.head(ops.tanh(x[:, 0]))


def bert():
    present = (np.arange(12) < [[12], [7]]).astype(np.float32)
    return Encoder(50, 12, 32, 2), {"tokens": RANDOM.integers(0, 50, (2, 12), np.int32), "present": present}


def export(net, *arguments, **options):
    ms.export(
        net,
        *(x if isinstance(x, ms.Tensor) else ms.Tensor(x) for x in arguments),
        file_name="m",
        file_format="MINDIR",
        **options,
    )
    return str(next(Path().glob("m*.mindir")))


def assert_agrees(file, net, inputs, *options):
    found = results_of(file, inputs, *options)
    expected = net(*map(ms.Tensor, inputs.values()))
    for i, tensor in enumerate(expected if isinstance(expected, tuple) else [expected]):
        array = tensor.asnumpy()
        np.testing.assert_allclose(found[f"output{i}"], array, rtol=0, atol=2e-5 * abs(array).max())
    return found


@pytest.mark.parametrize("make", [lenet, resnet, bert])
def test_a_network_gives_mindspores_outputs_and_is_drawn(make):
    ms.set_seed(0)
    net, inputs = make()
    file = export(net, *inputs.values())
    assert_agrees(file, net, inputs)
    gkfuse("opt", file, "--svg", "m.svg", "-o", "saved.gkf")
    assert "matmul" in Path("m.svg").read_text()
    assert_agrees("saved.gkf", net, inputs)


def test_lenet_runs_on_the_ascend_simulator():
    net, inputs = lenet()
    assert_agrees(export(net, *inputs.values()), net, inputs, "--target", "ascend")


def test_weights_may_lie_in_other_files(monkeypatch):
    monkeypatch.setattr(ms.train.serialization, "TOTAL_SAVE", 0)
    net, inputs = lenet()
    file = export(net, *inputs.values())
    assert_agrees(file, net, inputs)
    (data,) = Path("m_variables").iterdir()
    data.write_bytes(data.read_bytes()[:1000])
    assert "is cut short" in gkfuse("opt", file, status=2).stderr


class Folding(nn.Cell):
    def construct(self, x):
        return ops.softmax(x.reshape(x.shape[0] * 2, -1)) / x.shape[0]


def test_arithmetic_on_a_dynamic_shape_folds():
    file = export(Folding(), ms.Tensor(shape=[None, 6], dtype=ms.float32))
    for rows in (1, 4):
        assert_agrees(file, Folding(), {"x": ROWS[:rows]})


class Mixed(nn.Cell):
    def construct(self, x, ids):
        return ops.gather(x, ids, 1), ids / 2, ids * 0.5, (x > 0).sum(), ops.clamp(x, -1, 1), x.max(), x % 2


def test_negative_indices_and_mixed_types_mean_what_they_do_in_mindspore():
    inputs = {"x": ROWS, "ids": np.int32([-1, 3, -6])}
    assert_agrees(export(Mixed(), *inputs.values()), Mixed(), inputs)


class Positions(nn.Cell):
    def __init__(self):
        super().__init__()
        self.table = ms.Tensor(ROWS)

    def construct(self, x):
        return x + self.table[:, : x.shape[1]]


def test_a_slice_may_end_at_a_dynamic_extent():
    file = export(Positions(), ms.Tensor(shape=[4, None], dtype=ms.float32))
    assert_agrees(file, Positions(), {"x": ROWS[:, 1:4].copy()})
    np.save("x.npy", np.ones((4, 7), np.float32))
    assert "Slice" in gkfuse("run", file, "--inputs", ".", "--outputs", "out", status=2).stderr


class CountingRows(nn.Cell):
    def construct(self, x):
        return x * ops.arange(x.shape[1]), mint.arange(2 * x.shape[1] + 3, 3, -2) + x


@pytest.mark.parametrize("target", ["cpu", "ascend"])
def test_a_range_may_have_a_dynamic_length(target):
    file = export(CountingRows(), ms.Tensor(shape=[4, None], dtype=ms.float32))
    found, length = results_of(file, {"x": ROWS}, "--target", target), ROWS.shape[1]
    np.testing.assert_array_equal(found["output0"], ROWS * np.arange(length, dtype="f"))
    np.testing.assert_array_equal(found["output1"], np.arange(2 * length + 3, 3, -2, dtype="f") + ROWS)


class Layers(nn.Cell):
    def __init__(self):
        super().__init__()
        self.convolution, self.groups = nn.Conv2d(4, 4, 3, 2), nn.GroupNorm(2, 4, gamma_init="uniform")
        self.volumes = ops.MaxPool3D(3, 2, "pad", 1)

    @ms.jit
    def construct(self, x):
        return (
            self.convolution(x),
            self.convolution(x[:, :, 1:, 1:]),
            self.groups(x),
            ops.max_pool2d(x, 3, 2, 1, ceil_mode=True),
            self.volumes(x[None]),
            mint.nn.functional.log_softmax(x),
            (x * 1e10).astype(ms.int32) // 65536,
            ops.relu(ops.log(x)),
        )


def test_layers_mean_what_they_do_in_mindspore():
    net, inputs = Layers(), {"x": RANDOM.standard_normal((2, 4, 8, 8), np.float32)}
    assert_agrees(export(net, *inputs.values()), net, inputs)


class Normalising(nn.Cell):
    def construct(self, x):
        return ops.layer_norm(x, (6,))


def test_a_layer_that_mindspore_exports_but_cannot_run_on_the_cpu():
    expected = (ROWS - ROWS.mean(1, keepdims=True)) / np.sqrt(ROWS.var(1, keepdims=True) + 1e-5)
    np.testing.assert_allclose(results_of(export(Normalising(), ROWS), {"x": ROWS})["output0"], expected, atol=1e-6)


class Viewing(nn.Cell):
    def __init__(self):
        super().__init__()
        self.weight = ms.Parameter(ms.Tensor(ROWS), name="weight")

    def construct(self, x):
        view = mint.transpose(self.weight, 0, 1)
        ops.assign_add(self.weight, x)
        doubled, flat = view * 2, view.reshape(-1)
        ops.assign(self.weight, x * x)
        return self.weight * 2, doubled, flat, (x + 1).mul_(x)


def test_a_view_shows_the_updates_up_to_where_it_is_read():
    found = results_of(export(Viewing(), ROWS), {"x": ROWS})
    for i, expected in enumerate([ROWS * ROWS * 2, ROWS.T * 4, ROWS.T.ravel() * 2, (ROWS + 1) * ROWS]):
        np.testing.assert_array_equal(found[f"output{i}"], expected)


class Racing(Viewing):
    def construct(self, x):
        flat = self.weight.reshape(-1)
        ops.assign_add(self.weight, x)
        return flat


def test_a_returned_reshape_that_races_with_an_update_is_refused():
    assert "Reshape after the update" in gkfuse("opt", export(Racing(), ROWS), status=3).stderr


def test_an_index_out_of_range_is_bad_input():
    file = export(Mixed(), ROWS, np.int32([0]))
    np.save("x.npy", ROWS)
    np.save("ids.npy", np.int32([6]))
    assert "the index 6 is out of range" in gkfuse("run", file, "--inputs", ".", "--outputs", "out", status=2).stderr


@pytest.mark.parametrize("optimizer", [nn.SGD, nn.AdamWeightDecay])
def test_a_training_step_updates_the_weights_as_mindspore_does(optimizer):
    net = nn.Dense(6, 3)
    step = nn.TrainOneStepCell(nn.WithLossCell(net, nn.CrossEntropyLoss()), optimizer(net.trainable_params()))
    inputs = {"inputs0": ROWS, "inputs1": np.int32([0, 2, 1, 2])}
    found = assert_agrees(export(step, *inputs.values()), step, inputs)
    np.testing.assert_allclose(found[net.weight.name], net.weight.asnumpy(), atol=1e-6)


class Counting(nn.Cell):
    def __init__(self, prints=False):
        super().__init__()
        self.total = ms.Parameter(ms.Tensor(ROWS), name="total")
        self.prints = prints

    def construct(self, x):
        before = self.total * 2
        if self.prints:
            ops.print_(before)
        ops.assign_add(self.total, x)
        return before, self.total * 3, self.total


def test_an_update_keeps_its_place_among_the_reads():
    net = Counting()
    found = assert_agrees(export(net, ROWS), net, {"x": ROWS + 1})
    np.testing.assert_array_equal(found["total"], net.total.asnumpy())


def test_an_effect_is_drawn_and_named_but_not_run():
    done = gkfuse("opt", export(Counting(prints=True), ROWS), "--dot", "m.dot", status=3)
    assert "Print" in done.stderr
    assert "Print" in Path("m.dot").read_text()


class Staged(nn.Cell):
    def __init__(self):
        super().__init__()
        self.first, self.second = (ops.Tanh().add_prim_attr("stage", stage) for stage in (0, 1))

    def construct(self, x):
        return self.second(self.first(x))


def test_no_kernel_spans_two_stages():
    report = json.loads(gkfuse("opt", export(Staged(), ROWS), "--json").stdout)
    assert len(report["kernels"]) == 2
    assert "stage" in report["cuts"][0]["reason"]


def test_encrypted_and_damaged_files_are_refused_with_the_reason():
    file = Path(export(Folding(), ROWS))
    file.write_bytes(file.read_bytes()[:-20])
    assert "damaged or cut short" in gkfuse("opt", file, status=2).stderr
    file.unlink()
    assert (
        "encrypted"
        in gkfuse("opt", export(Folding(), ROWS, enc_key=b"0123456789abcdef", enc_mode="AES-GCM"), status=3).stderr
    )


@pytest.mark.parametrize("layer", [nn.LSTM, nn.GRU])
def test_a_recurrent_layer_gives_mindspores_outputs(layer):
    class Net(nn.Cell):
        def __init__(self):
            super().__init__()
            self.layer = layer(6, 5, bidirectional=True)

        def construct(self, x):
            return self.layer(x)[0]

    net, x = Net(), ROWS.reshape(2, 2, 6)
    assert_agrees(export(net, x), net, {"x": x}, "--no-fallback")


def test_compiled_code_updates_rows_of_a_cache():
    class Net(nn.Cell):
        def construct(self, cache, places, rows):
            ops.ScatterNdUpdate()(cache, places, rows * 2)
            return cache.sum(0)

    cache = ms.Parameter(np.zeros((3, 2), np.float32), "cache")
    gkfuse("compile", export(Net(), cache, np.zeros((1, 1), np.int32), np.ones((1, 2), np.float32)), "-o", ".")
    name = next(Path().glob("*.h")).stem
    body = f"""float cache[6] = {{1, 1, 1, 1, 1, 1}}, row[2] = {{3, 4}}, y[2]; int32_t place = 1, beyond = 3;
    static char w[4096];
    return {name}_run(cache, &place, row, y, w, 1) || cache[2] != 6 || cache[4] != 1 || y[1] != 10 ||
           {name}_run(cache, &beyond, row, y, w, 1) != -2;"""
    Path("main.c").write_text(f'#include "{name}.h"\nint main(void) {{ {body} }}')
    subprocess.run(["gcc", "main.c", f"{name}.o", "-lm"], check=True)
    assert subprocess.run(["./a.out"]).returncode == 0


def test_compiled_code_has_its_weights_in_the_object_file():
    net, x = nn.Dense(256, 256), np.ones((1, 256), np.float32)
    gkfuse("compile", export(net, x), "-o", ".")
    assert Path("m.h").stat().st_size < 10_000
    body = """static float x[256], y[256]; static char w[1 << 20]; for (int i = 0; i < 256; ++i) x[i] = 1;
    return m_run(x, y, w, 1) || fwrite(y, sizeof y, 1, stdout) != 1;"""
    Path("main.c").write_text(f'#include <stdio.h>\n#include "m.h"\nint main(void) {{ {body} }}')
    subprocess.run(["gcc", "main.c", "m.o", "-lm"], check=True)
    found = np.frombuffer(subprocess.check_output(["./a.out"]), np.float32)
    np.testing.assert_allclose(found, net(ms.Tensor(x)).asnumpy()[0], atol=1e-5)


def test_each_layers_attention_has_its_own_scope():
    net, inputs = bert()
    kernels = json.loads(gkfuse("opt", export(net, *inputs.values()), "--json").stdout)["kernels"]
    scopes = [kernel["scope"] for kernel in kernels if any(op.startswith("Softmax") for op in kernel["sources"])]
    assert [scope.split(".")[:2] for scope in scopes] == [["layers", "0"], ["layers", "1"]]
