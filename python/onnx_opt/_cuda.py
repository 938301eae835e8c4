"""What DLPack does not say about a CUDA tensor."""

import sys
from typing import Any

from ._core import CudaTensor


def _is_torch(tensor: object) -> bool:
    return "torch" in sys.modules and isinstance(tensor, sys.modules["torch"].Tensor)


def current_stream(tensor: Any, gpu: int) -> int | None:
    """The stream on which the tensor's library would now work on it, if that is known."""
    if isinstance(tensor, CudaTensor):
        return int(tensor.stream)
    return sys.modules["torch"].cuda.current_stream(gpu).cuda_stream if _is_torch(tensor) else None


def contiguous(tensor: Any) -> Any:
    return tensor.contiguous() if _is_torch(tensor) else tensor
