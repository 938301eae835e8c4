"""The optimizer, and what extends it."""

from __future__ import annotations

import logging
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from . import _core
from ._core import Error, Match, Model, Patch, Value
from ._datasets import default_workers, indexable, opened
from ._types import DataLike, ModelLike, ShapeLike

RewriteFunction = Callable[[Match, Patch], Value | Sequence[Value | None] | None]

log = logging.getLogger("onnx_opt")


@dataclass(frozen=True)
class Rule:
    """A rewrite of your own; see rule()."""

    name: str
    pattern: str
    rewrite: RewriteFunction
    changes_rounding: bool = False

    def __call__(self, match: Match, patch: Patch) -> Value | Sequence[Value | None] | None:
        return self.rewrite(match, patch)


def rule(pattern: str, *, changes_rounding: bool = False) -> Callable[[RewriteFunction], Rule]:
    """Makes a rule of a function that returns what replaces the pattern's root, or None."""
    return lambda rewrite: Rule(rewrite.__name__, pattern, rewrite, changes_rounding)


class PassInfo(NamedTuple):
    name: str
    family: str
    summary: str
    is_exact: bool
    is_opt_in: bool


def list_passes() -> list[PassInfo]:
    """The built-in passes, whose names and families `passes` and `skip` take."""
    return [PassInfo(*row) for row in _core._list_passes()]


def to_proto(model: ModelLike) -> Any:
    """An onnx.ModelProto with all weights inside. Needs the onnx package."""
    import onnx

    return onnx.ModelProto.FromString(_core.to_bytes(model))


def _names(names: str | Iterable[str]) -> list[str]:
    return names.split(",") if isinstance(names, str) else list(names)


def optimize(
    model: ModelLike,
    *,
    passes: str | Iterable[str] | None = None,
    skip: str | Iterable[str] = (),
    exact: bool = False,
    trust_dims: bool = False,
    freeze_initializers: bool = False,
    input_shapes: Mapping[str, ShapeLike] | None = None,
    dims: Mapping[str, int] | None = None,
    inputs: str | Iterable[str] = (),
    outputs: str | Iterable[str] = (),
    opset: int | None = None,
    fp16: bool = False,
    check: bool | Literal["each"] = False,
    data: DataLike | None = None,
    rules: Iterable[Rule] = (),
    custom_passes: Iterable[Callable[[Model], bool]] = (),
) -> Model | Any:
    """Returns an optimized copy: a ModelProto for a ModelProto, else a Model.

    The options are the command's flags. `check` runs both models, and raises if they disagree;
    "each" also runs each rewrite, and leaves out one that differs. `data` is for these checks, and
    shows `fp16` where float16 would overflow.
    `rules` are tried before the built-in ones. A custom pass edits the model once no rule applies
    any more, and returns whether it did. Notes go to the logger "onnx_opt", and a Model has the
    number of changes by each pass in meta["rewrites"].
    """
    if check not in (False, True, "each"):
        raise Error(f"check must be a bool or 'each', not {check!r}")
    if data is not None and not (check or fp16):
        raise Error("data needs check or fp16")
    cut = _names(inputs), _names(outputs)
    data = indexable(data)
    with opened(data) as source:
        result, rewrites, notes = _core._optimize(
            model,
            None if passes is None else _names(passes),
            _names(skip),
            exact,
            trust_dims,
            freeze_initializers,
            dict(input_shapes or {}),
            dict(dims or {}),
            tuple(rules),
            tuple(custom_passes),
            *cut,
            opset or 0,
            fp16,
            check == "each",
            source,
        )
        for note in notes:
            log.warning("%s", note)
        options = {"allows_part": any(cut), "num_workers": default_workers(data, None)}
        rtol = 0.1 if fp16 else None
        if check and not (report := _core._check(model, result, source, rtol, **options)):
            raise Error(f"the optimized model gives other outputs:\n{report}")
    result.meta["rewrites"] = rewrites
    if hasattr(model, "FromString"):
        return model.FromString(_core.to_bytes(result))
    return result


def infer_shapes(model: ModelLike) -> Model | Any:
    """Returns a copy in which each value has the type and shape that can be proved."""
    return optimize(model, passes=["write-shapes"])
