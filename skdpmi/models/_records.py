"""Find a site again from its plain record, and watch or edit it while others run the model."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from copy import copy
from itertools import count
from typing import TYPE_CHECKING, cast

from .._utils import SiteRecord
from ._evaluation import tensors_in, uncompiled
from ._names import unwrapped
from ._sites import Site

if TYPE_CHECKING:
    from torch import Tensor
    from torch.nn import Module


def site_of(record: SiteRecord) -> Site:
    """Return the site that a record of a frame, a profile or a splitter describes.

    ``record`` is the plain dict that says where neurons were read. Its ``columns``, a start, a stop
    and a step, become a range, and its ``label`` becomes the site's ``name``.
    """
    return Site(
        path=record["path"],
        capture=record["capture"],
        layer=record["layer"],
        call=record["call"],
        columns=range(*record["columns"]) if record["columns"] else None,
        expert=record["expert"],
        name=record["label"],
    )


@contextmanager
def watching(
    model: Module, record: SiteRecord, visit: Callable[[Tensor], Tensor | None]
) -> Iterator[None]:
    """Within this context, give ``visit`` a site's values in every pass: (n_positions, width).

    ``record`` says at which module, side, call and columns the site lies. The rows are the
    positions of all the batch's inputs. If ``visit`` returns values of that shape, the model goes
    on with those, and if it returns None, with its own.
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
    call_numbers = count()  # through all passes

    def edit(value: object) -> object:
        """Return the module's input or output, with any edit that ``visit`` makes to it."""
        call_in_this_pass = next(call_numbers) % record["n_calls"]
        if call_in_this_pass != record["call"]:
            return value
        tensor = tensors_in(value)[0]
        edited = _visit_tensor(tensor, record, visit)
        if edited is None:
            return value
        return _with_replacement(value, tensor, edited)

    if record["capture"] == "input":
        hook = module.register_forward_pre_hook(
            lambda _, args, kwargs: edit((args, kwargs)), with_kwargs=True
        )
    else:
        hook = module.register_forward_hook(lambda _, args, output: edit(output))
    with hook, uncompiled():
        yield


def _visit_tensor(
    tensor: Tensor, record: SiteRecord, visit: Callable[[Tensor], Tensor | None]
) -> Tensor | None:
    """Show ``visit`` the neurons in a site's tensor, as rows of shape (n_positions, width).

    Return a copy of the tensor with the rows that ``visit`` gave back, or None if it gave none.
    ``record`` gives the site's ``columns``, ``channel_axis`` and ``width``.
    """
    columns = slice(*record["columns"]) if record["columns"] else slice(None)
    values = tensor[..., columns].movedim(record["channel_axis"], -1)
    width_of_joined_heads = values.shape[-2:].numel()
    if record["width"] not in (values.shape[-1], width_of_joined_heads):
        raise ValueError(
            f"{record['label']} had {record['width']} neurons, and in this model it has the shape "
            f"{tuple(tensor.shape)}."
        )
    edited_rows = visit(values.reshape(-1, record["width"]))
    if edited_rows is None:
        return None
    edited = tensor.clone()
    edited[..., columns] = edited_rows.reshape(values.shape).movedim(-1, record["channel_axis"])
    return edited


def _with_replacement(value: object, old: Tensor, new: Tensor) -> object:
    """Return a copy of a nested value, of the same types, with ``new`` in place of ``old``."""
    if value is old:
        return new
    if isinstance(value, list | tuple):
        items = [_with_replacement(item, old, new) for item in value]
        container: Callable[..., object] = type(value)
        if hasattr(value, "_fields"):  # a named tuple takes its items one by one
            return container(*items)
        return container(items)
    if isinstance(value, Mapping):
        mapping = cast(dict, copy(value))
        for key, item in value.items():
            mapping[key] = _with_replacement(item, old, new)
        return mapping
    return value
