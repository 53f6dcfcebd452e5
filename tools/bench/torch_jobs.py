"""Steps of models from transformers and timm, at their published widths but with few layers and random weights."""

from collections.abc import Callable
from functools import partial
from typing import Any

import timm
import torch
import transformers

# Wraps a function in torch.compile, or leaves it as it is.
Prepare = Callable[[Any], Any]
Step = Callable[[], object]
# A model, and its arguments.
Workload = Callable[[torch.dtype], tuple[Any, dict[str, Any]]]

WORDS = 4096
TOKENS = {"pad_token_id": 0, "bos_token_id": 1, "eos_token_id": 2, "decoder_start_token_id": 1}


def pretrained_shape(architecture: str, dtype: torch.dtype, **sizes: Any) -> Any:
    model_class = getattr(transformers, architecture)
    model = model_class(model_class.config_class(vocab_size=WORDS, use_cache=False, **TOKENS, **sizes))
    model.loss_type = model.loss_type or "ForCausalLM"  # GPT-2 would otherwise log a warning, and break its graph.
    return model.to(dtype)


def words(*shape: int) -> torch.Tensor:
    return torch.randint(len(TOKENS), WORDS, shape)


def language(architecture: str, batch: int, length: int, *, pads: bool = False, **sizes: Any) -> Workload:
    def make(dtype: torch.dtype) -> tuple[Any, dict[str, Any]]:
        model = pretrained_shape(architecture, dtype, **sizes)
        answer = length // 4 if getattr(model.config, "is_encoder_decoder", False) else length
        arguments = {"input_ids": words(batch, length), "labels": words(batch, answer)}
        if pads:
            arguments["attention_mask"] = (torch.arange(length) < length - 9 * torch.arange(batch)[:, None]).long()
        return model, arguments

    return make


def vision(name: str, batch: int, side: int, **sizes: Any) -> Workload:
    return lambda dtype: (
        timm.create_model(name, **sizes).to(dtype),
        {"x": torch.randn(batch, 3, side, side, dtype=dtype)},
    )


def whisper(dtype: torch.dtype) -> tuple[Any, dict[str, Any]]:
    sizes = {"encoder_layers": 2, "decoder_layers": 2, "begin_suppress_tokens": None}
    arguments = {"input_features": torch.randn(1, 80, 3000, dtype=dtype), "decoder_input_ids": words(1, 32)}
    return pretrained_shape("WhisperForConditionalGeneration", dtype, **sizes), arguments


def infer(workload: Workload, dtype: torch.dtype, prepare: Prepare) -> Step:
    model, arguments = workload(dtype)
    return torch.no_grad()(partial(prepare(model.eval()), **arguments))


def train(workload: Workload, dtype: torch.dtype, prepare: Prepare) -> Step:
    model, arguments = workload(dtype)

    @prepare
    def loss() -> Any:
        result = model(**arguments)
        return result.log_softmax(-1)[:, 0].mean() if isinstance(result, torch.Tensor) else result.loss

    def step() -> None:
        loss().backward()
        model.zero_grad()

    model.train()
    return step


def decode(workload: Workload, dtype: torch.dtype, prepare: Prepare) -> Step:
    """Eight tokens, one by one, with a cache of a fixed size."""
    model, arguments = workload(dtype)
    cache = transformers.StaticCache(model.config, max_cache_len=256)
    forward, token = prepare(model.eval()), words(1, 1)
    with torch.no_grad():
        model(arguments["input_ids"], cache=cache, use_cache=True)

    @torch.no_grad()
    def step() -> None:
        for _ in range(8):
            forward(token, cache=cache, use_cache=True)
        for layer in cache.layers:
            layer.cumulative_length -= 8

    return step


def optimize(workload: Workload, dtype: torch.dtype, prepare: Prepare) -> Step:
    weights = list(workload(dtype)[0].parameters())
    for weight in weights:
        weight.grad = torch.randn_like(weight)
    optimizer = torch.optim.AdamW(weights)
    return prepare(lambda: optimizer.step())


BERT = language(
    "BertForMaskedLM", 2, 128, pads=True, num_hidden_layers=2, hidden_dropout_prob=0.0, attention_probs_dropout_prob=0.0
)
GPT2 = language("GPT2LMHeadModel", 1, 256, n_layer=2, embd_pdrop=0.0, attn_pdrop=0.0, resid_pdrop=0.0)
T5_SIZES: dict[str, Any] = {"num_layers": 2, "num_heads": 6, "d_ff": 1024, "feed_forward_proj": "gated-gelu"}
T5 = language("T5ForConditionalGeneration", 4, 128, pads=True, dropout_rate=0.0, **T5_SIZES)
llama = partial(
    language, "LlamaForCausalLM", hidden_size=576, intermediate_size=1536, num_attention_heads=9, num_key_value_heads=3
)

JOBS: dict[str, Callable[[torch.dtype, Prepare], Step]] = {
    "bert": partial(train, BERT),
    "distilbert": partial(train, language("DistilBertForMaskedLM", 2, 128, pads=True, n_layers=2)),
    "gpt2": partial(train, GPT2),
    "llama": partial(train, llama(1, 256, num_hidden_layers=3)),
    "t5": partial(train, T5),
    "resnet50": partial(train, vision("resnet50", 4, 128, layers=(1, 1, 2, 1))),
    "convnext": partial(train, vision("convnext_tiny", 4, 128, depths=(1, 1, 3, 1))),
    "llama_decoding": partial(decode, llama(1, 120, num_hidden_layers=8)),
    "whisper": partial(infer, whisper),
    "vit": partial(infer, vision("vit_base_patch16_224", 2, 224, depth=3)),
    "swin": partial(infer, vision("swin_tiny_patch4_window7_224", 2, 224, depths=(2, 2, 2, 2))),
    "resnet18": partial(infer, vision("resnet18", 4, 224)),
    "mobilenetv3": partial(infer, vision("mobilenetv3_large_100", 8, 224)),
    "adamw": partial(optimize, BERT),
}
