"""Optimizes, runs, checks, edits and builds ONNX models.

Wherever a model is expected, a path, bytes, an onnx.ModelProto or a Model will do.
"""

# The extension module looks up its Python half through the package.
from . import _arrays, _types, _views  # noqa: F401
from ._builder import GraphBuilder, node
from ._core import (
    CheckCase,
    CheckReport,
    Comparison,
    Error,
    Function,
    Graph,
    Match,
    Model,
    Node,
    Patch,
    Session,
    SymbolicDim,
    Tensor,
    Value,
    __version__,
    check,
    from_onnx_text,
    load,
    register_op,
    save,
    to_bytes,
)
from ._optimize import PassInfo, Rule, infer_shapes, list_passes, optimize, rule, to_proto
from ._types import (
    Attr,
    AttributeType,
    DataType,
    MapType,
    OpaqueType,
    OptionalType,
    SequenceType,
    Shape,
    SparseTensor,
    SparseTensorType,
    TensorType,
    TypeAndShape,
    Usage,
    convert_attribute,
    convert_attributes,
)
from ._views import RecursiveGraphIterator

# onnx_ir's names.
tensor = Tensor
from_proto = load

__all__ = [
    "Attr",
    "AttributeType",
    "CheckCase",
    "CheckReport",
    "Comparison",
    "DataType",
    "Error",
    "Function",
    "Graph",
    "GraphBuilder",
    "MapType",
    "Match",
    "Model",
    "Node",
    "OpaqueType",
    "OptionalType",
    "PassInfo",
    "Patch",
    "RecursiveGraphIterator",
    "Rule",
    "SequenceType",
    "Session",
    "Shape",
    "SparseTensor",
    "SparseTensorType",
    "SymbolicDim",
    "Tensor",
    "TensorType",
    "TypeAndShape",
    "Usage",
    "Value",
    "__version__",
    "check",
    "convert_attribute",
    "convert_attributes",
    "from_onnx_text",
    "from_proto",
    "infer_shapes",
    "list_passes",
    "load",
    "node",
    "optimize",
    "register_op",
    "rule",
    "save",
    "tensor",
    "to_bytes",
    "to_proto",
]
