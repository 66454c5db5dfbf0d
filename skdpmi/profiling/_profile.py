"""The result of profiling a model."""

import difflib
import os
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone

from ..mixture import Sketch
from ..scorers import DPMIScorer
from . import _storage
from ._examples import neuron_examples
from ._scoring import check_scorer, flag_thin_contexts, score_mixtures, stored_sketch
from ._storage import Contents


class Profile:
    """Every neuron's scores, with the evidence. :func:`profile` and :func:`load_profile` make it.

    Attributes
    ----------
    scores : DataFrame
        One row per neuron: ``layer``; ``dpmi``, ``n_components``, ``separation`` and ``flags``
        as from :meth:`DPMIScorer.describe`; ``context`` and ``n_contexts`` as from
        :meth:`ContextScorer.describe`; ``p_value``, ``q_value`` and ``significant`` as from
        :func:`mixture_test`; and on request ``dpmi_half_a`` and ``dpmi_half_b``. One more flag,
        ``thin_context``, marks a context score that compared under 25 inputs.
    components : DataFrame
        The fitted components, as from :meth:`DPMIScorer.mixtures`.
    manifest : dict
        The model, its revision, the sites, the corpus, N and the parameters.

    Examples
    --------
    >>> import torch
    >>> from skdpmi import profile
    >>> switches = (torch.arange(1000)[:, None] % torch.tensor([2, 3])).float()
    >>> result = profile(torch.nn.Sequential(torch.nn.Identity()), switches, site="0")
    >>> result.scores["n_components"].tolist()
    [2, 3]
    >>> result.rescore(max_components=2).scores["n_components"].tolist()
    [2, 2]
    """

    def __init__(self, contents: Contents) -> None:
        # The attributes are the user's to edit; methods read only the contents.
        self._contents = contents
        self.manifest = dict(contents.manifest)
        self.scores = contents.tables["scores"].copy()
        self.components = contents.tables["components"].copy()

    def __repr__(self) -> str:
        run = self._contents.manifest
        size = f"{len(self._table):,} neurons, {run['n_observations']:,} observations"
        return f"<Profile of {run['model']}: {size}>"

    def summary(self) -> pd.DataFrame:
        """Return one row for each site: its neurons, their mean scores, and shares of them."""
        table = self._table
        columns = {
            name: table[name] for name in ("dpmi", "n_components", "context") if name in table
        }
        columns["significant"] = table["significant"]
        columns |= {flag: table["flags"].str.contains(flag) for flag in ("sparse", "dead")}
        sites = pd.DataFrame(self._contents.manifest["sites"]).set_index("path").rename_axis("site")
        means = pd.DataFrame(columns).groupby(sites.index.repeat(sites["n_neurons"])).mean()
        return sites[["layer", "n_neurons"]].join(means)

    def examples(self, neuron: str) -> pd.DataFrame:
        """Return the inputs that were kept for a neuron, strongest first.

        Parameters
        ----------
        neuron : str
            Its label, or ``"<layer>:<index>"``.

        Returns
        -------
        DataFrame
            One row per observation: ``activation``; the likeliest ``component``, counted in order
            of mean; the context ``group``, or -1; whether it was ``sampled`` at random rather than
            kept for its strength; and the input's index, ``source``, with any ``position``. Text
            adds ``before``, ``token`` and ``after``. Images add ``file``, a JPEG ``thumbnail``,
            and the position's ``left``, ``top``, ``width`` and ``height`` as shares of it.
        """
        row = self._row(neuron)
        return neuron_examples(self._contents, row, self._components_of(row))

    def rescore(self, scorer: Any = None, **parameters: Any) -> "Profile":
        """Fit the mixtures again from the sketches, without the model.

        Parameters
        ----------
        scorer : scorer, default=None
            :class:`DPMIScorer`, or :class:`ComponentCountScorer`, :class:`SeparationScorer`,
            :class:`CPEScorer` or :class:`VarianceRatioScorer`, which add their column. By
            default, DPMI with this profile's parameters.
        **parameters
            Set on a clone of the scorer. ``solver="paper"``, ``top_k`` and another
            ``activity_threshold`` need the activations, and are refused.

        Returns
        -------
        Profile
            A new one, with the same context scores and significance.
        """
        manifest, tables = self._contents.manifest, self._contents.tables
        scorer = DPMIScorer(**manifest["scorer"], n_jobs=-1) if scorer is None else scorer
        check_scorer(scorer := clone(scorer).set_params(**parameters), self._sketch.threshold)
        scores, components = score_mixtures(scorer, self._contents.arrays, self._table.index)
        outdated = ("component_count", "cpe", "variance_ratio")
        scores = self._table.drop(columns=list(outdated), errors="ignore").assign(**scores)
        scores = flag_thin_contexts(scores, self._contents.arrays)
        return Profile(
            replace(
                self._contents,
                manifest=manifest | {"scorer": recorded_parameters(scorer)},
                tables=tables | {"scores": scores, "components": components},
            )
        )

    def compare(self, other: "Profile") -> pd.DataFrame:
        """Compare neuron by neuron with a profile of the same observations.

        Parameters
        ----------
        other : Profile
            Such as that of another checkpoint of this model.

        Returns
        -------
        DataFrame
            One row for each neuron in both: ``layer``; each of ``dpmi``, ``n_components``,
            ``context`` and ``n_contexts`` with its ``_other`` and its ``_change`` from here to
            there; and ``shared_strongest``, the share of its 16 strongest inputs that stayed.
        """
        ours, theirs = self._contents, other._contents
        if ours.manifest["observed"] != theirs.manifest["observed"]:
            raise ValueError(
                "These profiles saw different observations. Use the same corpus, tokenizer, "
                "max_observations and random_state for both."
            )
        if ours.manifest["scorer"] != theirs.manifest["scorer"]:
            raise ValueError("These profiles were scored with different parameters. Rescore one.")
        rows = other._table.index.get_indexer(self._table.index)
        if not (shared := rows >= 0).any():
            names = self._table.index[0], other._table.index[0]
            raise ValueError(f"These profiles share no neuron: their labels are like {names}.")
        first, second = self._table[shared], other._table.iloc[rows[shared]]
        table = first[["layer"]].copy()
        for name in ("dpmi", "n_components", "context", "n_contexts"):
            if name in first and name in second:
                table[name], table[f"{name}_other"] = first[name], second[name]
                table[f"{name}_change"] = second[name] - first[name]
        a = ours.arrays["strongest_observations"][shared]
        b = theirs.arrays["strongest_observations"][rows[shared]]
        return table.assign(shared_strongest=(a[:, :, None] == b[:, None]).any(axis=2).mean(axis=1))

    def save(self, folder: str | os.PathLike, *, overwrite: bool = False) -> None:
        """Write the profile to a folder. An earlier result there stays until this one is whole.

        Parameters
        ----------
        folder : path
            Made if need be.
        overwrite : bool, default=False
            Replace a result that is already there.
        """
        _storage.check_target(Path(folder), overwrite=overwrite)
        _storage.write(self._contents, Path(folder))

    @property
    def _table(self) -> pd.DataFrame:
        return self._contents.tables["scores"]

    @property
    def _sketch(self) -> Sketch:
        threshold = self._contents.manifest["scorer"]["activity_threshold"]
        return stored_sketch(self._contents.arrays, threshold)

    def _scored_sketch(self, rows: np.ndarray) -> Sketch:
        on_all = self._contents.manifest["scorer"]["observations"] == "all"
        return self._sketch[rows] if on_all else self._sketch[rows].active()

    @cached_property
    def _component_starts(self) -> np.ndarray:
        owners = self._table.index.get_indexer(self._contents.tables["components"].index)
        return owners.searchsorted(np.arange(len(self._table) + 1))

    def _components_of(self, row: int) -> pd.DataFrame:
        return self._contents.tables["components"].iloc[
            slice(*self._component_starts[row : row + 2])
        ]

    def _row(self, neuron: str) -> int:
        labels, sites = self._table.index, self._contents.manifest["sites"]
        where, _, index = str(neuron).rpartition(":")
        paths = (
            [where]
            if neuron in labels
            else [site["path"] for site in sites if str(site["layer"]) == where]
        )
        found = [f"{path}:{index}" for path in paths if f"{path}:{index}" in labels]
        if len(found) == 1:
            return labels.get_loc(found[0])
        firsts = labels[np.cumsum([0, *(site["n_neurons"] for site in sites[:-1])])]
        nearest = found or difflib.get_close_matches(str(neuron), firsts, cutoff=0)
        raise ValueError(
            f"No single neuron of this profile is called {neuron!r}. Give <layer>:<index>, or a "
            f"label such as {', '.join(nearest)}."
        )


def recorded_parameters(scorer: Any) -> dict[str, Any]:
    """The parameters that bear on a scorer's results, as JSON's types."""
    ignored = ("n_jobs", "verbose", "device")
    return {
        name: plain(value) for name, value in scorer.get_params().items() if name not in ignored
    }


def plain(value: Any) -> Any:
    """A parameter as JSON can hold it; an object is known by its class."""
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    if isinstance(value, list | tuple | range):
        return [plain(item) for item in value]
    if isinstance(value, os.PathLike) or type(value).__module__ == "torch":  # a device or a dtype
        return str(value)
    if isinstance(value, np.random.RandomState):
        return None
    return value if isinstance(value, str | int | float | None) else type(value).__name__


def load_profile(folder: str | os.PathLike) -> Profile:
    """Read a profile that :meth:`Profile.save` or ``skdpmi profile`` wrote. It needs no torch.

    Parameters
    ----------
    folder : path
        The folder that holds ``manifest.json``.

    Returns
    -------
    Profile

    Examples
    --------
    >>> import tempfile, torch
    >>> from skdpmi import load_profile, profile
    >>> model = torch.nn.Sequential(torch.nn.Linear(4, 8))
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     profile(model, torch.randn(500, 4), site="0").save(folder)
    ...     load_profile(folder)
    <Profile of Sequential: 8 neurons, 500 observations>
    """
    return Profile(_storage.read(Path(folder)))
