"""The operators that PyTorch spells out in simpler ones before gkfuse sees a graph."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch._decomp import get_decompositions

aten = torch.ops.aten

# Only those whose pieces gkfuse takes, since any other runs faster whole.
_SPELLED_OUT = """
    _fused_rms_norm _fused_rms_norm_backward _log_softmax_backward_data _native_batch_norm_legit
    _native_batch_norm_legit_functional _native_batch_norm_legit_no_training _safe_softmax _softmax_backward_data
    _prelu_kernel _prelu_kernel_backward binary_cross_entropy_with_logits log_sigmoid_forward logsumexp xlogy
    addcdiv addcmul elu elu_backward gelu_backward glu glu_backward hardsigmoid hardsigmoid_backward hardswish
    hardswish_backward hardtanh hardtanh_backward huber_loss huber_loss_backward leaky_relu leaky_relu_backward lerp
    log_sigmoid_backward mish mish_backward mse_loss mse_loss_backward nan_to_num native_batch_norm_backward
    native_dropout_backward native_group_norm native_group_norm_backward native_layer_norm_backward pixel_shuffle
    pixel_unshuffle select_backward sigmoid_backward silu_backward slice_backward smooth_l1_loss
    smooth_l1_loss_backward softplus softplus_backward stack tanh_backward threshold threshold_backward
"""
_FOR_EACH = "abs add clamp_max clamp_min div lerp mul neg pow reciprocal rsqrt sign sqrt sub"
# Their pieces no longer name the tensor that they are like, and so need not wait for its region.
_ALLOCATIONS = "empty_like new_empty new_empty_strided"


@torch.library.custom_op("gkfuse::dropout_mask", mutates_args=(), tags=(torch.Tag.nondeterministic_seeded,))
def dropout_mask(shape: Sequence[int], strides: Sequence[int], kept: float, device: torch.device) -> Tensor:
    """Eager's mask from eager's generator. It waits for no tensor, and so cuts no region."""
    return torch.empty_strided(shape, strides, dtype=torch.bool, device=device).bernoulli_(kept)


@dropout_mask.register_fake
def _(shape: Sequence[int], strides: Sequence[int], kept: float, device: torch.device) -> Tensor:
    return torch.empty_strided(shape, strides, dtype=torch.bool, device=device)


def _dropout(x: Tensor, share: float, is_training: bool | None) -> Any:
    if not x.is_cpu or is_training is False or not 0 < share < 1 or not x.is_floating_point():
        return NotImplemented
    mask = dropout_mask(x.shape, torch.empty_like(x).stride(), 1 - share, x.device)
    return x * mask * (1 / (1 - share)), mask


@torch.library.custom_op("gkfuse::attention_backward", mutates_args=())
def attention_backward(
    dy: Tensor, q: Tensor, k: Tensor, v: Tensor, mask: Tensor | None, is_causal: bool, scale: float | None
) -> tuple[Tensor, Tensor, Tensor]:
    """It needs nothing that the forward pass has worked out, so that pass need not give the logarithms of its sums."""
    settings = {"dropout_p": 0.0, "is_causal": is_causal, "attn_mask": mask, "scale": scale}
    saved = aten._scaled_dot_product_flash_attention_for_cpu(q, k, v, **settings)
    dq, dk, dv = aten._scaled_dot_product_flash_attention_for_cpu_backward(dy, q, k, v, *saved, **settings)
    return dq, dk, dv


@attention_backward.register_fake
def _(dy: Tensor, q: Tensor, k: Tensor, v: Tensor, *_settings: Any) -> tuple[Tensor, ...]:
    return tuple(torch.empty_permuted(x.shape, (0, 2, 1, 3), dtype=x.dtype, device=x.device) for x in (q, k, v))


def _attention_backward(
    *operands: Any, attn_mask: Tensor | None = None, scale: float | None = None
) -> tuple[Tensor, Tensor, Tensor]:
    dy, q, k, v, _y, _sums, _dropout_share, is_causal = operands
    return attention_backward(dy, q, k, v, attn_mask, is_causal, scale)


def _concatenate(parts: Sequence[Tensor], dim: int = 0) -> Any:
    """A growing cache of keys starts as an empty vector, which `cat` skips."""
    others = [x for x in parts if not (x.ndim == 1 and isinstance(x.shape[0], int) and x.shape[0] == 0)]
    is_skipped = 0 < len(others) < len(parts) and len({x.dtype for x in parts}) == 1
    return torch.cat(others, dim) if is_skipped else NotImplemented


def _one_by_one(function: Callable[..., Tensor]) -> Callable[..., list[Tensor]]:
    """On the CPU, that is also how eager runs an operator of lists."""

    def for_each(*arguments: Any, **named: Any) -> list[Tensor]:
        count = next(len(each) for each in arguments if isinstance(each, list | tuple))
        columns = [each if isinstance(each, list | tuple) else [each] * count for each in arguments]
        return [function(*row, **named) for row in zip(*columns, strict=True)]

    return for_each


def _of_lists() -> dict[Any, Callable[..., Any]]:
    functions = {name: getattr(torch, name) for name in _FOR_EACH.split()} | {
        "addcdiv": lambda x, a, b, value=1: torch.addcdiv(x, a, b, value=value),
        "addcmul": lambda x, a, b, value=1: torch.addcmul(x, a, b, value=value),
        "maximum": torch.clamp_min,
        "minimum": torch.clamp_max,
        "norm": torch.linalg.vector_norm,
    }
    table: dict[Any, Callable[..., Any]] = {}
    for name, function in functions.items():
        packet = getattr(aten, f"_foreach_{name}")
        # The overload `Tensor` of addcmul and addcdiv has its factors in one vector.
        overloads = [
            each for each in packet.overloads() if "out" not in each and (name[:4], each) != ("addc", "Tensor")
        ]
        table |= {getattr(packet, overload): _one_by_one(function) for overload in overloads}
    return table


def _on_the_cpu(decomposition: Callable[..., Any]) -> Callable[..., Any]:
    def guarded(*arguments: Any, **named: Any) -> Any:
        tensors = [x for x in torch.utils._pytree.tree_leaves(arguments) if isinstance(x, Tensor)]
        return decomposition(*arguments, **named) if all(x.is_cpu for x in tensors) else NotImplemented

    return guarded


@functools.cache
def decompositions() -> dict[Any, Callable[..., Any]]:
    table = get_decompositions([getattr(aten, name) for name in f"{_SPELLED_OUT} {_ALLOCATIONS}".split()])
    table |= _of_lists() | {aten.cat.default: _concatenate}
    return {op: _on_the_cpu(decomposition) for op, decomposition in table.items()} | {
        aten.native_dropout.default: _dropout,
        aten._scaled_dot_product_flash_attention_for_cpu_backward.default: _attention_backward,
    }
