"""Follow neurons and their concepts through a new text."""

import html
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from .._utils import NEURON, Model
from ..extraction import places_of
from ..models import Tokenizer
from ..results import CONCEPT_COLOURS, REST_COLOUR
from ._targets import Concepts, as_list, observe

MAX_SHOWN = 20


@dataclass(frozen=True, repr=False)
class Reading:
    """What :func:`read_prompt` found. A notebook shows it as coloured text.

    Attributes
    ----------
    table : DataFrame
        One row for each ``neuron`` and ``position``: the ``token``, its ``activation``, and the
        ``concept`` that it belongs to, which is -1 for the rest.

    Examples
    --------
    >>> from skdpmi import profile
    >>> from skdpmi.effects import read_prompt
    >>> model = "distilbert/distilgpt2"
    >>> result = profile(model, layers=[0], max_observations=500, neurons_per_layer=4)
    >>> neuron = result.scores.index[0]
    >>> reading = read_prompt(model, "A bank", neuron, concepts=result)
    >>> reading.table["token"].tolist()
    ['A', ' bank']
    """

    table: pd.DataFrame
    _pieces: list[str]  # the text that each position adds: a character may take several tokens

    def __repr__(self) -> str:
        return repr(self.table)

    def _repr_html_(self) -> str:
        neurons = self.table.groupby(NEURON, sort=False)
        lines = [self._line(str(label), own) for label, own in list(neurons)[:MAX_SHOWN]]
        if len(neurons) > MAX_SHOWN:
            lines.append(f"<p>The table has {len(neurons) - MAX_SHOWN:,} more neurons.</p>")
        return "".join(lines)

    def _line(self, label: str, own: pd.DataFrame) -> str:
        # The first position often has massive activations, which would leave the others pale.
        heights = own["activation"].abs().to_numpy()
        heights = (heights / (heights[1:].max(initial=0) or 1)).clip(max=1)
        tokens = [
            _marked(piece, concept, height, f"{value:.3g}, {_name(concept)}")
            for piece, concept, height, value in zip(
                self._pieces, own["concept"], heights, own["activation"]
            )
        ]
        legend = [_marked(_name(number), number, 1, "") for number in sorted(set(own["concept"]))]
        return (
            f"<p><b>{html.escape(label)}</b> {' '.join(legend)}</p>"
            f'<p dir="auto" style="white-space:pre-wrap">{"".join(tokens)}</p>'
        )


def _name(concept: int) -> str:
    return "rest" if concept < 0 else f"concept {concept}"


def _marked(text: str, concept: int, height: float, title: str) -> str:
    colour = REST_COLOUR if concept < 0 else CONCEPT_COLOURS[concept % len(CONCEPT_COLOURS)]
    opacity = round(160 * height)
    return (
        f'<span style="background:{colour}{opacity:02x}" title="{title}">{html.escape(text)}</span>'
    )


def read_prompt(
    model: Model,
    text: str,
    neurons: str | Iterable[str] | None = None,
    *,
    concepts: Concepts,
    tokenizer: Tokenizer = None,
) -> Reading:
    """Give each token's activation, and the concept that it belongs to.

    Parameters
    ----------
    model : str, path or torch.nn.Module
        The model in which the concepts were found. It needs no output head.
    text : str
        The prompt. Its first token is read too, though activations there are often massive.
    neurons : str or list of str, default=None
        Labels, or ``"<layer>:<index>"``. By default all that ``concepts`` has.
    concepts : Profile or NeuronSplitter
        Where the neurons' concepts were found.
    tokenizer : str, path or tokenizer, default=None
        By default the model's own.

    Returns
    -------
    Reading

    Examples
    --------
    >>> from skdpmi import profile
    >>> from skdpmi.effects import read_prompt
    >>> model = "distilbert/distilgpt2"
    >>> result = profile(model, layers=[0], max_observations=500, neurons_per_layer=4)
    >>> neuron = result.scores.index[0]
    >>> read_prompt(model, "A river bank", neuron, concepts=result).table.shape
    (3, 5)
    """
    if not (isinstance(text, str) and text.strip()):
        raise ValueError(f"text must be a string that is not blank; got {text!r}.")
    names = None if neurons is None else as_list(neurons)
    reader, plan, found = observe(model, concepts, names, text, tokenizer=tokenizer)
    if plan.pooled:
        raise ValueError("These concepts were found in pooled texts, so no token belongs to one.")
    tokens = places_of(reader, plan).origins(plan.locate_all())["token"]
    table = {
        NEURON: np.repeat(found.labels, len(plan)),
        "position": np.tile(np.arange(len(plan)), len(found.labels)),
        "token": np.tile(np.array(tokens, object), len(found.labels)),
        "activation": found.values.T.ravel(),
        "concept": found.concepts.T.ravel().astype(np.int64),
    }
    pieces = [text for piece in plan.pieces for text in piece.data.stretches()]
    return Reading(pd.DataFrame(table), pieces)
