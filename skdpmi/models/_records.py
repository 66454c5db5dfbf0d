"""Sites as plain records, so that what was learned at one can be applied there later."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from copy import copy
from itertools import count
from typing import TYPE_CHECKING, TypeVar

from .._utils import SiteRecord
from ._evaluation import uncompiled
from ._names import unwrapped
from ._probe._graph import tensors_in
from ._sites import Site

if TYPE_CHECKING:
    from torch import Tensor
    from torch.nn import Module

T = TypeVar("T")


def site_of(record: SiteRecord) -> Site:
    columns = range(*record["columns"]) if record["columns"] else None
    place = record["path"], record["capture"], record["layer"], record["call"]
    return Site(*place, columns, record["expert"], record["label"])


@contextmanager
def watching(
    model: Module, record: SiteRecord, visit: Callable[[Tensor], Tensor | None]
) -> Iterator[None]:
    """Give ``visit`` a site's values in every pass, with a row for each position.

    If it returns values of that shape, the model goes on with those.
    """
    if record["expert"] is not None:
        raise ValueError(f"{record['label']} lies inside a mixture of experts, where no hook fits.")
    try:
        module = unwrapped(model).get_submodule(record["path"])
    except AttributeError as error:
        raise ValueError(
            f"This {type(model).__name__} has no module {record['path']}. Load the model as it "
            "was when the neurons were read, with its task's head."
        ) from error
    calls = count()

    def edit(value: T) -> T:
        if next(calls) % record["n_calls"] != record["call"]:
            return value
        tensor = tensors_in(value)[0]
        edited = _visited(tensor, record, visit)
        return value if edited is None else _replaced(value, tensor, edited)

    if record["capture"] == "input":
        hook = module.register_forward_pre_hook(lambda _, *given: edit(given), with_kwargs=True)
    else:
        hook = module.register_forward_hook(lambda _, args, output: edit(output))
    with hook, uncompiled():
        yield


def _visited(
    tensor: Tensor, record: SiteRecord, visit: Callable[[Tensor], Tensor | None]
) -> Tensor | None:
    columns = slice(*record["columns"]) if record["columns"] else slice(None)
    values = tensor[..., columns].movedim(record["channel_axis"], -1)
    if record["width"] not in (values.shape[-1], values.shape[-2:].numel()):  # heads are joined
        raise ValueError(
            f"{record['label']} had {record['width']} neurons, and in this model it has the shape "
            f"{tuple(tensor.shape)}."
        )
    edited = visit(values.reshape(-1, record["width"]))
    if edited is None:
        return None
    whole = tensor.clone()
    whole[..., columns] = edited.reshape(values.shape).movedim(-1, record["channel_axis"])
    return whole


def _replaced(value: T, old: Tensor, new: Tensor) -> T:
    """``value``, which may be nested, with one tensor in place of another."""
    if value is old:
        return new  # type: ignore[return-value]
    if isinstance(value, list | tuple):
        items = [_replaced(item, old, new) for item in value]
        return type(value)(*items) if hasattr(value, "_fields") else type(value)(items)  # type: ignore[return-value]
    if isinstance(value, Mapping):
        mapping = copy(value)
        for key, item in value.items():
            mapping[key] = _replaced(item, old, new)  # type: ignore[index]
        return mapping
    return value
