"""Writes the graphs in examples/."""

from pathlib import Path

from kernel_json import KernelWriter, Tensor, literal

EXAMPLES = Path(__file__).resolve().parents[2] / "examples"


def dense(g: KernelWriter, x: Tensor, name: str, width: int) -> Tensor:
    rows, depth = x["shape"]
    product = g.op("MatMul", [x, g.input(f"{name}.weight", [depth, width])], f"{name}.product", [rows, width])
    return g.op("BiasAdd", [product, g.input(f"{name}.bias", [width])], name)


def layer_norm(g: KernelWriter, x: Tensor, name: str) -> Tensor:
    parameters = [g.input(f"{name}.{part}", x["shape"][-1:]) for part in ("gamma", "beta")]
    return g.op("LayerNorm", [x, *parameters], name, begin_norm_axis=-1, begin_params_axis=-1, epsilon=1e-5)


def residual_block() -> None:
    g = KernelWriter("Residual block with its loss")
    shape = [2048, 768]
    hidden = g.op("BiasAdd", [g.input("x", shape), g.input("bias", [768])], "hidden")
    kept = g.op("Mul", [g.op("GeLU", [hidden], "active"), g.input("dropout_mask", shape)], "kept")
    y = layer_norm(g, g.op("Add", [kept, g.input("residual", shape)], "joined"), "y")
    losses = g.op("SigmoidCrossEntropyWithLogits", [y, g.input("labels", shape)], "losses")
    loss = g.op("ReduceMean", [losses], "loss", [1])
    g.write(EXAMPLES / "residual_block.json", [y, loss])


def bert_layer() -> None:
    batch, length, heads, depth = 8, 128, 12, 64
    width = heads * depth
    g = KernelWriter("BERT encoder layer")
    x = g.input("x", [batch * length, width])

    def split_heads(name: str) -> Tensor:
        split = g.op("Reshape", [dense(g, x, name, width)], f"{name}.split", [batch, length, heads, depth])
        return g.op("Transpose", [split], f"{name}.heads", [batch, heads, length, depth], perm=[0, 2, 1, 3])

    query, key, value = (split_heads(name) for name in ("query", "key", "value"))
    scores = g.op("BatchMatMul", [query, key], "scores", [batch, heads, length, length], transpose_b=True)
    scaled = g.op("Mul", [scores, literal(depth**-0.5)], "scaled")
    masked = g.op("Add", [scaled, g.input("mask", [batch, 1, 1, length])], "masked")
    context = g.op("BatchMatMul", [g.op("Softmax", [masked], "attention"), value], "context", value["shape"])
    by_token = g.op("Transpose", [context], "by_token", [batch, length, heads, depth], perm=[0, 2, 1, 3])
    merged = g.op("Reshape", [by_token], "merged", x["shape"])
    attended = layer_norm(g, g.op("Add", [dense(g, merged, "projection", width), x], "skip1"), "norm1")
    active = g.op("GeLU", [dense(g, attended, "up", 4 * width)], "active")
    y = layer_norm(g, g.op("Add", [dense(g, active, "down", width), attended], "skip2"), "norm2")
    g.write(EXAMPLES / "bert_layer.json", [y])


if __name__ == "__main__":
    residual_block()
    bert_layer()
