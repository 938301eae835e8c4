"""Making nodes and graphs."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from typing import Any

from ._core import Error, Graph, Model, Node, Tensor, Value, new_model
from ._types import AttributesLike, DTypeLike, ShapeLike, TensorLike, Type


def _depth(graph: Graph) -> int:
    outer = graph.parent and graph.parent.graph
    return 0 if outer is None else _depth(outer) + 1


def node(
    op_type: str,
    inputs: Iterable[Value | None],
    attributes: AttributesLike | None = None,
    *,
    graph: Graph | None = None,
    domain: str = "",
    overload: str = "",
    name: str = "",
    num_outputs: int = 1,
) -> Node:
    """Makes a node at the end of `graph`, by default the innermost graph of its inputs."""
    inputs = list(inputs)
    if graph is None:
        graph = max((value.graph for value in inputs if value), key=_depth, default=None)
    if graph is None:
        raise Error("a node without inputs needs a graph")
    return graph.add_node(
        op_type,
        inputs,
        attributes,
        domain=domain,
        overload=overload,
        name=name,
        num_outputs=num_outputs,
    )


class GraphBuilder:
    """Appends to a graph. Each value has its type and shape as soon as it exists.

    A node that could never run raises, and is not added.
    """

    model: Model
    graph: Graph

    def __init__(self, model: Model | int, graph: Graph | None = None) -> None:
        """Continues a model, or starts one at this opset."""
        self.model = new_model(model) if isinstance(model, int) else model
        self.graph = self.model.graph if graph is None else graph

    def input(self, name: str, type: Type | DTypeLike, shape: ShapeLike | None) -> Value:
        return self.graph.add_input(name, type, shape)

    def constant(self, value: TensorLike, dtype: DTypeLike | None = None, name: str = "") -> Value:
        return self.graph.add_initializer(name, Tensor(value, dtype))

    def output(self, name: str, value: Value) -> Value:
        return self.graph.add_output(name, value)

    def add(
        self,
        op_type: str,
        inputs: Iterable[Value | None],
        attributes: Mapping[str, Any] | None = None,
        *,
        domain: str = "",
    ) -> Value:
        """For a graph attribute, give a function that fills in the builder that it gets."""
        return self.add_multi(op_type, inputs, attributes, domain=domain, num_outputs=1)[0]

    def add_multi(
        self,
        op_type: str,
        inputs: Iterable[Value | None],
        attributes: Mapping[str, Any] | None = None,
        *,
        domain: str = "",
        num_outputs: int,
    ) -> tuple[Value, ...]:
        plain = dict(attributes or {})
        bodies: dict[str, Callable[[GraphBuilder], object]] = {
            name: plain.pop(name) for name in list(plain) if callable(plain[name])
        }
        added = self.graph.add_node(op_type, inputs, plain, domain=domain, num_outputs=num_outputs)
        try:
            for name, build in bodies.items():
                build(GraphBuilder(self.model, added.add_subgraph(name)))
            added.infer_shapes()
        except BaseException:
            self.graph.remove(added)
            raise
        return added.outputs
