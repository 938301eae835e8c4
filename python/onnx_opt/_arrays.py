"""Between NumPy arrays and the bytes of tensors."""

import functools
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._core import Tensor
from ._types import DataType

# In memory these take a byte each. Tensors extend their sign through it, and ml_dtypes does not.
_NARROW_SIGNED = (DataType.INT4, DataType.INT2)
# NumPy takes microseconds to name a dtype.
_data_type = functools.lru_cache(DataType.from_numpy)


def _as_array(value: Any, hint: DataType | None) -> NDArray[Any]:
    if isinstance(value, np.ndarray | np.generic | Tensor):
        return np.asarray(value)
    if hasattr(value, "__dlpack__"):
        return np.from_dlpack(value)
    array = np.asarray(value, object) if hint is DataType.STRING else np.asarray(value)
    if hint is None:
        # As in ONNX's attributes, Python's floats are single precision.
        return np.asarray(value, np.float32) if _holds_python_floats(value, array) else array
    if array.size and array.dtype.kind == "f" and not hint.is_floating_point():
        return array
    return np.asarray(value, hint.numpy())


def _holds_python_floats(value: Any, array: NDArray[Any]) -> bool:
    return array.dtype == np.float64 and isinstance(value, float | list | tuple)


def convert(value: Any, dtype: DataType) -> NDArray[Any]:
    return _as_array(value, dtype).astype(dtype.numpy(), copy=False)


def _text(item: object) -> str:
    if isinstance(item, bytes):
        return item.decode(errors="surrogateescape")
    if not isinstance(item, str):
        raise TypeError(f"a tensor cannot hold {type(item).__name__}")
    return item


def take_apart(value: Any, hint: DataType | None) -> tuple[DataType, tuple[int, ...], Any, bool]:
    """The element type, the dims, bytes or strings, and whether the caller could change those."""
    array = _as_array(value, hint)
    dtype = _data_type(array.dtype)
    if dtype is DataType.STRING:
        items = array.ravel().tolist()
        texts = items if set(map(type, items)) == {str} else [_text(item) for item in items]
        return dtype, array.shape, texts, False
    plain = array
    if dtype in _NARROW_SIGNED or not (array.flags.aligned and array.dtype.isnative):
        plain = np.require(array, np.int8 if dtype in _NARROW_SIGNED else dtype.numpy(), ["C", "A"])
    plain = plain.ravel()
    return dtype, array.shape, plain.view(np.uint8), _can_change(plain)


def _can_change(array: object) -> bool:
    return isinstance(array, np.ndarray) and (array.flags.writeable or _can_change(array.base))


def assemble(dtype: DataType, dims: list[int], data: Any) -> NDArray[Any]:
    if dtype is DataType.STRING:
        return np.array(data, object).reshape(dims)
    if dtype in _NARROW_SIGNED:
        return data.view(np.int8).astype(dtype.numpy()).reshape(dims)
    return data.view(dtype.numpy()).reshape(dims)
