"""Live views of a model's lists and tables, and the walk over nested graphs."""

from __future__ import annotations

from collections.abc import (
    Callable,
    ItemsView,
    Iterator,
    MutableMapping,
    MutableSequence,
    ValuesView,
)
from typing import Any, TypeVar

from ._core import Graph, Node, Tensor, Value
from ._types import Attr

V = TypeVar("V")


class Table(MutableMapping[str, V]):
    """A dict that reads and writes through to the model. Writing None removes an entry."""

    def __init__(self, read: Callable[[], dict[str, V]], write: Callable[[str, Any], None]) -> None:
        self._read, self._write = read, write

    def __getitem__(self, key: str) -> V:
        return self._read()[key]

    def __setitem__(self, key: str, value: Any) -> None:
        self._write(key, value)

    def __delitem__(self, key: str) -> None:
        if key not in self:
            raise KeyError(key)
        self._write(key, None)

    def __iter__(self) -> Iterator[str]:
        return iter(self._read())

    def __len__(self) -> int:
        return len(self._read())

    def __repr__(self) -> str:
        return repr(self._read())

    def items(self) -> ItemsView[str, V]:
        return self._read().items()

    def values(self) -> ValuesView[V]:
        return self._read().values()


def _getter(method: str) -> Callable[..., Any]:
    def get(self: Attributes, name: str, default: Any = None) -> Any:
        """The attribute's value, or `default`. Raises if it is of another type."""
        return getattr(self[name], method)() if name in self else default

    return get


class Attributes(Table[Attr]):
    """A node's attributes. An Attr or a plain value can be assigned."""

    def __init__(self, node: Node) -> None:
        def write(name: str, value: Any) -> None:
            if value is None:
                node._remove_attribute(name)
            else:
                node._set_attributes({name: value})

        super().__init__(node._attributes, write)

    def add(self, attr: Attr) -> None:
        self[attr.name] = attr

    get_float, get_floats = _getter("as_float"), _getter("as_floats")
    get_int, get_ints = _getter("as_int"), _getter("as_ints")
    get_string, get_strings = _getter("as_string"), _getter("as_strings")
    get_tensor, get_tensors = _getter("as_tensor"), _getter("as_tensors")
    get_graph, get_graphs = _getter("as_graph"), _getter("as_graphs")


class Initializers(Table[Value]):
    """A graph's initializers by name. Graph.add_initializer() makes new ones."""

    def __init__(self, graph: Graph) -> None:
        def write(name: str, value: Value | None) -> None:
            if value is None:
                graph._remove_initializer(self[name])
            else:
                graph.register_initializer(value)
                value.name = name

        super().__init__(lambda: {value.name: value for value in graph._initializers()}, write)
        self._graph = graph

    def __getitem__(self, name: str) -> Value:
        value = self._graph._find_initializer(name) if isinstance(name, str) else None
        if value is None:
            raise KeyError(name)
        return value

    def add(self, value: Value) -> None:
        self[value.name] = value

    def tensor_items(self) -> Iterator[tuple[str, Tensor]]:
        """Those that are dense, even where names repeat."""
        pairs = ((value.name, value.const_value) for value in self._graph._initializers())
        return ((name, tensor) for name, tensor in pairs if tensor is not None)

    def tensors(self) -> Iterator[Tensor]:
        return (tensor for _, tensor in self.tensor_items())

    def get_tensor(self, name: str) -> Tensor | None:
        return self[name].const_value if name in self else None


class Values(MutableSequence[Value]):
    """A graph's inputs or outputs. An edit that is not allowed raises, and changes nothing."""

    def __init__(
        self, read: Callable[[], tuple[Value, ...]], write: Callable[[list[Value]], None]
    ) -> None:
        self._read, self._write = read, write

    def _edit(self, method: Callable[..., None], *arguments: Any) -> None:
        values = list(self._read())
        method(values, *arguments)
        self._write(values)

    def __getitem__(self, index: Any) -> Any:
        return list(self._read())[index]

    def __setitem__(self, index: Any, value: Any) -> None:
        self._edit(list.__setitem__, index, value)

    def __delitem__(self, index: Any) -> None:
        self._edit(list.__delitem__, index)

    def insert(self, index: int, value: Value) -> None:
        self._edit(list.insert, index, value)

    def reverse(self) -> None:
        self._edit(list.reverse)

    def __iter__(self) -> Iterator[Value]:
        return iter(self._read())

    def __len__(self) -> int:
        return len(self._read())

    def __eq__(self, other: object) -> bool:
        return isinstance(other, list | tuple | Values) and list(self) == list(other)

    def __repr__(self) -> str:
        return repr(list(self))


class Meta(dict[str, Any]):
    """Results of analyses, which can be marked as out of date."""

    def __init__(self) -> None:
        self._stale: set[str] = set()

    def __setitem__(self, key: str, value: Any) -> None:
        super().__setitem__(key, value)
        self._stale.discard(key)

    def invalidate(self, key: str) -> None:
        self._stale.add(key)

    def is_valid(self, key: str) -> bool:
        return key not in self._stale


class RecursiveGraphIterator(Iterator[Node]):
    """Each node, followed by those of its subgraphs unless `recursive` is false for it."""

    def __init__(
        self,
        graph: Graph,
        *,
        recursive: Callable[[Node], bool] | None = None,
        reverse: bool = False,
        enter_graph: Callable[[Graph], None] | None = None,
        exit_graph: Callable[[Graph], None] | None = None,
    ) -> None:
        def walk(graph: Graph) -> Iterator[Node]:
            if enter_graph:
                enter_graph(graph)
            for node in reversed(graph) if reverse else graph:
                yield node
                if (subgraphs := node.subgraphs()) and (not recursive or recursive(node)):
                    for subgraph in reversed(subgraphs) if reverse else subgraphs:
                        yield from walk(subgraph)
            if exit_graph:
                exit_graph(graph)

        self._nodes = walk(graph)

    def __iter__(self) -> Iterator[Node]:
        return self._nodes

    def __next__(self) -> Node:
        return next(self._nodes)
