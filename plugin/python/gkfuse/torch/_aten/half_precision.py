"""Leaves large products of half precision to PyTorch, on a processor that has instructions for them.

gkfuse multiplies in float32. With AVX512-BF16 PyTorch's library is twice as fast, except for few rows, where both wait
for memory, and for small products, where a call costs more than it gains.
"""

import functools
import math
from collections.abc import Sequence

import torch

from gkfuse.torch._aten.rules import require
from gkfuse.torch._sizes import Size, typical

# On a Zen 5, PyTorch's time over gkfuse's is 0.88 for 4 rows, 0.65 for 16, and 0.41 for 256.
_LEAST_EXTENT = 16
_LEAST_MULTIPLICATIONS = 1 << 22


@functools.cache
def _native_types() -> set[torch.dtype]:
    """The library may be told not to use what the processor has."""
    features, library = torch.cpu.get_capabilities(), torch.ops.mkldnn
    is_native = {
        torch.bfloat16: features.get("avx512_bf16") and library._is_mkldnn_bf16_supported(),
        torch.float16: features.get("amx_fp16") and library._is_mkldnn_fp16_supported(),
    }
    return {dtype for dtype, answer in is_native.items() if answer}


def require_no_faster_library(dtype: torch.dtype, *extents: Sequence[Size]) -> None:
    """The extents are the product's rows, its columns and the length of its sums, each as its factors."""
    lengths = [math.prod(map(typical, factors)) for factors in extents]
    is_large = min(lengths) >= _LEAST_EXTENT and math.prod(lengths) >= _LEAST_MULTIPLICATIONS
    require(not (is_large and dtype in _native_types()), "PyTorch is faster, with this processor's instructions for it")
