"""The IR's plain values: element types, shapes, types and attributes."""

from __future__ import annotations

import enum
import numbers
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Protocol, TypeAlias

import numpy as np
import numpy.typing as npt

from ._core import Graph, Model, Node, SymbolicDim, Tensor, _bit_width


class DataType(enum.IntEnum):
    """Element types, numbered as in TensorProto."""

    UNDEFINED = 0
    FLOAT = 1
    UINT8 = 2
    INT8 = 3
    UINT16 = 4
    INT16 = 5
    INT32 = 6
    INT64 = 7
    STRING = 8
    BOOL = 9
    FLOAT16 = 10
    DOUBLE = 11
    UINT32 = 12
    UINT64 = 13
    COMPLEX64 = 14
    COMPLEX128 = 15
    BFLOAT16 = 16
    FLOAT8E4M3FN = 17
    FLOAT8E4M3FNUZ = 18
    FLOAT8E5M2 = 19
    FLOAT8E5M2FNUZ = 20
    UINT4 = 21
    INT4 = 22
    FLOAT4E2M1 = 23
    FLOAT8E8M0 = 24
    UINT2 = 25
    INT2 = 26

    @classmethod
    def of(cls, dtype: DTypeLike) -> DataType:
        """From a DataType, its number, or anything that NumPy takes for a dtype."""
        return cls(dtype) if isinstance(dtype, int) else cls.from_numpy(dtype)

    @classmethod
    def from_numpy(cls, dtype: npt.DTypeLike) -> DataType:
        dtype = np.dtype(dtype)
        if dtype.kind in "OSUT":
            return cls.STRING
        if dtype.name not in _BY_NUMPY_NAME:
            raise TypeError(f"ONNX has no element type for {dtype}")
        return _BY_NUMPY_NAME[dtype.name]

    def numpy(self) -> np.dtype[Any]:
        """The types that NumPy lacks come from ml_dtypes."""
        name = _NUMPY_NAMES[self]
        if self < DataType.BFLOAT16:
            return np.dtype(name)
        import ml_dtypes

        return np.dtype(getattr(ml_dtypes, name))

    @property
    def bitwidth(self) -> int:
        """In a file; 0 for strings."""
        return _bit_width(self)

    @property
    def itemsize(self) -> float:
        return self.bitwidth / 8

    def is_floating_point(self) -> bool:
        return "float" in _NUMPY_NAMES.get(self, "")

    def is_integer(self) -> bool:
        return "int" in _NUMPY_NAMES.get(self, "")

    def is_signed(self) -> bool:
        unsigned = ("u", "bool", "object", "float8_e8m0")
        return not _NUMPY_NAMES.get(self, "u").startswith(unsigned)

    def is_string(self) -> bool:
        return self is DataType.STRING


_NUMPY_NAMES = {dtype: dtype.name.lower() for dtype in DataType if dtype} | {
    DataType.FLOAT: "float32",
    DataType.DOUBLE: "float64",
    DataType.STRING: "object",
    DataType.FLOAT8E4M3FN: "float8_e4m3fn",
    DataType.FLOAT8E4M3FNUZ: "float8_e4m3fnuz",
    DataType.FLOAT8E5M2: "float8_e5m2",
    DataType.FLOAT8E5M2FNUZ: "float8_e5m2fnuz",
    DataType.FLOAT4E2M1: "float4_e2m1fn",
    DataType.FLOAT8E8M0: "float8_e8m0fnu",
}
_BY_NUMPY_NAME = {name: dtype for dtype, name in _NUMPY_NAMES.items()}


class Shape(tuple[int | SymbolicDim, ...]):
    """An immutable tuple of sizes. It can be made from ints, names, and None for unknown."""

    __slots__ = ()

    def __new__(cls, dims: ShapeLike) -> Shape:
        return super().__new__(
            cls, (SymbolicDim(dim) if dim is None or isinstance(dim, str) else dim for dim in dims)
        )

    def __eq__(self, other: object) -> bool:
        return isinstance(other, tuple | list) and tuple(self) == tuple(other)

    def __ne__(self, other: object) -> bool:
        return not self == other

    def __hash__(self) -> int:
        return super().__hash__()

    def __repr__(self) -> str:
        return f"Shape({list(self)})"

    @property
    def dims(self) -> tuple[int | SymbolicDim, ...]:
        return tuple(self)

    def rank(self) -> int:
        return len(self)

    def numpy(self) -> tuple[int, ...]:
        """Raises unless the shape is static."""
        sizes = tuple(dim for dim in self if not isinstance(dim, SymbolicDim))
        if len(sizes) < len(self):
            raise ValueError(f"{self} is not static")
        return sizes

    def is_static(self, dim: int | None = None) -> bool:
        """Whether one dim is a number, or all are."""
        return not any(isinstance(d, SymbolicDim) for d in (self if dim is None else [self[dim]]))

    def is_dynamic(self, dim: int | None = None) -> bool:
        return not self.is_static(dim)

    def is_unknown_dim(self, dim: int) -> bool:
        return self[dim] == SymbolicDim(None)

    def has_unknown_dim(self) -> bool:
        return SymbolicDim(None) in self

    def evaluate(self, bindings: Mapping[str, int]) -> Shape:
        """Puts in sizes for names."""
        return Shape(d.evaluate(bindings) if isinstance(d, SymbolicDim) else d for d in self)

    def free_symbols(self) -> frozenset[str]:
        return frozenset(n for d in self if isinstance(d, SymbolicDim) for n in d.free_symbols())


@dataclass(frozen=True)
class TensorType:
    dtype: DataType | None


@dataclass(frozen=True)
class SparseTensorType:
    dtype: DataType | None


@dataclass(frozen=True)
class SequenceType:
    elem_type: Type | None


@dataclass(frozen=True)
class OptionalType:
    elem_type: Type | None


@dataclass(frozen=True)
class MapType:
    key: DataType
    elem_type: Type | None


@dataclass(frozen=True)
class OpaqueType:
    pass


Type: TypeAlias = TensorType | SparseTensorType | SequenceType | OptionalType | MapType | OpaqueType


@dataclass(frozen=True, init=False)
class TypeAndShape:
    """What a shape rule gets and gives, and what an attribute of a type holds."""

    type: Type | None
    shape: Shape | Any

    def __init__(self, type: Type | DTypeLike | None, shape: ShapeLike | None) -> None:
        if type is not None and not isinstance(type, Type):
            type = TensorType(DataType.of(type))
        object.__setattr__(self, "type", type)
        object.__setattr__(self, "shape", None if shape is None else Shape(shape))

    @property
    def dtype(self) -> DataType | None:
        return getattr(self.type, "dtype", None)


class SparseTensor(NamedTuple):
    values: Tensor
    indices: Tensor
    dims: Sequence[int]


class Usage(NamedTuple):
    """Input `idx` of `node`."""

    node: Node
    idx: int


class AttributeType(enum.IntEnum):
    """Numbered as in AttributeProto."""

    UNDEFINED = 0
    FLOAT = 1
    INT = 2
    STRING = 3
    TENSOR = 4
    GRAPH = 5
    FLOATS = 6
    INTS = 7
    STRINGS = 8
    TENSORS = 9
    GRAPHS = 10
    SPARSE_TENSOR = 11
    SPARSE_TENSORS = 12
    TYPE_PROTO = 13
    TYPE_PROTOS = 14


@dataclass(frozen=True)
class Attr:
    """A copy of a node's attribute. To change one, assign to node.attributes[name]."""

    name: str
    type: AttributeType
    value: Any
    ref_attr_name: str | None = None
    """In a function's body: the attribute of the call that this one stands for."""
    doc_string: str = ""

    def is_ref(self) -> bool:
        return bool(self.ref_attr_name)

    def _as(self, wanted: AttributeType) -> Any:
        if self.type != wanted or self.is_ref():
            raise TypeError(f"the attribute {self.name!r} holds no {wanted.name}")
        return self.value

    def as_float(self) -> float:
        return self._as(AttributeType.FLOAT)

    def as_int(self) -> int:
        return self._as(AttributeType.INT)

    def as_string(self) -> str:
        return self._as(AttributeType.STRING)

    def as_tensor(self) -> Tensor:
        return self._as(AttributeType.TENSOR)

    def as_graph(self) -> Graph:
        return self._as(AttributeType.GRAPH)

    def as_floats(self) -> Sequence[float]:
        return self._as(AttributeType.FLOATS)

    def as_ints(self) -> Sequence[int]:
        return self._as(AttributeType.INTS)

    def as_strings(self) -> Sequence[str]:
        return self._as(AttributeType.STRINGS)

    def as_tensors(self) -> Sequence[Tensor]:
        return self._as(AttributeType.TENSORS)

    def as_graphs(self) -> Sequence[Graph]:
        return self._as(AttributeType.GRAPHS)


def _attribute_type(value: object) -> AttributeType:
    classes: dict[str, Any] = {
        "INT": numbers.Integral | np.bool_,
        "FLOAT": numbers.Real,
        "STRING": str,
        "GRAPH": Graph,
        "SPARSE_TENSOR": SparseTensor,
        "TYPE_PROTO": TypeAndShape,
    }
    for name, cls in classes.items():
        if isinstance(value, cls):
            return AttributeType[name]
    if hasattr(value, "__dlpack__"):
        return AttributeType.TENSOR
    if isinstance(value, list | tuple):
        names = {_attribute_type(item).name for item in value} or {"INT"}
        plural = "FLOATS" if names == {"INT", "FLOAT"} else "".join(names) + "S"
        if plural in AttributeType.__members__:
            return AttributeType[plural]
    raise TypeError(f"an attribute cannot hold {value!r}")


def convert_attribute(name: str, value: Any) -> Attr:
    """Takes the attribute's type from the value; an empty list counts as ints."""
    if isinstance(value, Attr):
        return replace(value, name=name)
    return Attr(name, _attribute_type(value), value)


def convert_attributes(attributes: AttributesLike) -> list[Attr]:
    """Leaves out those that are None."""
    if not isinstance(attributes, Mapping):
        attributes = {attr.name: attr for attr in attributes}
    return [convert_attribute(name, v) for name, v in attributes.items() if v is not None]


class ModelProtoLike(Protocol):
    """onnx.ModelProto, which need not be installed."""

    def SerializeToString(self) -> bytes: ...


class DatasetLike(Protocol):
    def __len__(self) -> int: ...

    def __getitem__(self, index: int, /) -> Any: ...


def path_or_bytes(source: object) -> str | bytes | None:
    """None for anything but a path, bytes or a ModelProto."""
    if isinstance(source, str | os.PathLike):
        path = os.fsdecode(source)
        if "\0" in path:
            raise ValueError("a path cannot hold a null character")
        return path
    if isinstance(source, bytes | bytearray | memoryview):
        return bytes(source)
    return source.SerializeToString() if hasattr(source, "SerializeToString") else None


DTypeLike: TypeAlias = "int | npt.DTypeLike"
ShapeLike: TypeAlias = "Iterable[int | str | SymbolicDim | None]"
TensorLike: TypeAlias = "Tensor | npt.ArrayLike"
AttributesLike: TypeAlias = "Mapping[str, Any] | Iterable[Attr]"
ModelLike: TypeAlias = "Model | str | os.PathLike[str] | bytes | ModelProtoLike"
DataLike: TypeAlias = "str | os.PathLike[str] | Mapping[str, Any] | Iterable[Any] | DatasetLike"
