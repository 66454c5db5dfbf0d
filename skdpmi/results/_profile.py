"""The result of profiling a model."""

import os
import warnings
from collections.abc import Iterable, Mapping
from copy import deepcopy
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.base import clone

from .._utils import NEURON, Scorer
from ..scorers import DPMIScorer, NeuronSplitter, check_sketch_support
from ._catalogue import Catalogue
from ._comparison import changes_by_layer, compare
from ._evidence import Evidence
from ._finding import find, why_none
from ._folder import _storage
from ._folder._ownership import check_target, sole_writer
from ._notes import notes_of
from ._splitting import splitter_of
from ._stored._contents import Contents
from ._stored._excerpts import of_one_type
from ._stored._mixtures import refitted
from ._summary import summary_of


class Profile:
    """Every neuron's scores, with the evidence. :func:`profile` and :func:`load_profile` make it.

    Attributes
    ----------
    scores : DataFrame
        One row per neuron, with its ``layer``. The answer is in ``verdict``, ``polysemanticity``
        and the other columns of :meth:`ConceptScorer.describe`. The columns of
        :meth:`DPMIScorer.describe` and :meth:`ContextScorer.describe` are there too, and on
        request ``dpmi_half_a`` and ``dpmi_half_b``. ``p_value``, ``q_value`` and ``significant``
        are from :func:`mixture_test`: they say that a histogram is not Gaussian, and nothing
        about concepts. The flag ``thin_context`` marks a context score from under 25 inputs.
        A column that you add, such as your own labels, is saved and shown in the report.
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
        # The attributes are the user's to edit. Of their edits, only new columns are kept.
        self._contents = contents
        self._evidence = Evidence.read(contents)
        self.manifest = deepcopy(contents.manifest)
        self.scores = contents.scores.copy()
        self.components = contents.tables["components"].copy()

    def __repr__(self) -> str:
        run, n_neurons = self._evidence.run, len(self._evidence.neurons)
        return (
            f"<Profile of {run.model}: {n_neurons:,} neurons, {run.n_observations:,} observations>"
        )

    @property
    def notes(self) -> list[str]:
        """Return the facts about the data that bear on how to read this profile, as sentences."""
        return notes_of(evidence_of(self))

    def summary(self) -> pd.DataFrame:
        """Return each site's share of neurons with each verdict, and its mean scores.

        Returns
        -------
        DataFrame
            One row per site. ``one``, ``several``, ``diffuse`` and ``rare`` are shares of its
            neurons, and ``clearly_several`` is the share with several concepts at a confidence of
            0.8 or more. ``_random`` is the same share among random directions of the layer. Each
            has a 95% interval in ``_low`` and ``_high``, which includes the choice of documents.
            The other columns are means of scores and of flags; ``significant`` is the share that
            is not Gaussian. In a profile of format 2, ``clearly_several`` goes by a clarity of 0.1,
            and the intervals take the neurons as independent.
        """
        return summary_of(self._evidence)

    def concepts(self, neuron: str | Iterable[str] | None = None) -> pd.DataFrame:
        """Return the concepts of all neurons, or of some. :meth:`examples` gives inputs of each.

        Parameters
        ----------
        neuron : str or list of str, default=None
            Labels, or ``"<layer>:<index>"``. By default all.

        Returns
        -------
        DataFrame
            One row per concept: the ``end`` of the neuron at which it lies, its ``share`` of that
            end's strong inputs, their ``cohesion`` (the mean cosine of two of them),
            ``n_documents`` and a ``description``. For a list or for all, the table begins with
            ``part`` (as in ``"6:120/1"``), ``neuron``, ``layer`` and the ``concept``'s number.
            For one neuron, that number is the index; text adds the commonest ``tokens``; and each
            column of the corpus that was kept, and a chat's ``role``, gives its commonest values
            among the concept's examples, with their shares.
        """
        evidence = self._evidence
        if isinstance(neuron, str):
            return evidence.concepts_of(evidence.row(neuron))
        catalogue = self._catalogue
        if neuron is None:
            return catalogue.table.copy()
        is_chosen = np.isin(catalogue.rows, list(map(evidence.row, neuron)))
        return catalogue.table[is_chosen].reset_index(drop=True)

    def find(
        self,
        words: str | None = None,
        *,
        where: Mapping[str, object] | None = None,
        like: str | None = None,
    ) -> pd.DataFrame:
        """Find the matching concepts of all layers, best first. If none does, a warning says why.

        Parameters
        ----------
        words : str, default=None
            An example matches if its token lies in one of these words, or is one. Letter case is
            ignored, and quotes hold a phrase together. For images, the words are sought in the
            file's name and in the kept columns.
        where : dict, default=None
            By a column that was kept, the value that an example must have, or a list of values.
            With ``words``, an example must match both.
        like : str, default=None
            In place of those, a concept such as ``"3:669/0"``, to find it in other neurons.

        Returns
        -------
        DataFrame
            One row per concept: ``part``, ``neuron``, ``layer``, ``match`` and ``description``,
            with the concept's ``share`` of its neuron and ``n_documents``. ``match`` is the share
            of its examples that match. A few can all match by luck, so a small concept counts as
            if it had a third of a neuron's strong examples. With ``like``, ``match`` is the mean
            cosine of the given concept's examples with its centre, and those from 0.2 are listed.
        """
        found = find(self._evidence, self._catalogue, words, where, like)
        if not len(found.concepts):
            warnings.warn(why_none(self._evidence, words, where), stacklevel=2)
        table = self._catalogue.table.iloc[found.concepts].assign(match=found.matches)
        columns = ["part", "neuron", "layer", "match", "description", "share", "n_documents"]
        return table[columns].reset_index(drop=True)

    @cached_property
    def _catalogue(self) -> Catalogue:
        return Catalogue.of(self._evidence)

    def _with_added(self) -> Contents:
        """The contents, with the columns that the user has added to ``scores`` as they are now."""
        contents, earlier = self._contents, self._evidence.added
        own = contents.scores.drop(columns=earlier)
        added = self.scores[[name for name in self.scores if name not in own and name != NEURON]]
        if not (earlier or len(added.columns)):
            return contents
        if added.index.has_duplicates or not added.index.isin(own.index).all():
            raise ValueError(
                "scores must keep the neurons' labels as its index, each at most once."
            )
        added = added.rename(columns=str).reindex(own.index).apply(of_one_type)
        manifest = contents.manifest | {"added_columns": list(added)}
        tables = contents.tables | {"scores": own.join(added)}
        return replace(contents, manifest=manifest, tables=tables)

    def examples(self, neuron: str) -> pd.DataFrame:
        """Return the inputs that were kept for a neuron, strongest first.

        Parameters
        ----------
        neuron : str
            Its label, or ``"<layer>:<index>"``.

        Returns
        -------
        DataFrame
            One row per observation: ``activation``; the ``concept`` that it is an example of, or
            -1; the likeliest ``component``, counted in order
            of mean; the context ``group``, or -1; whether it was ``sampled`` at random rather than
            kept for its strength; and the input's index, ``source``, with any ``position``,
            which is -1 in a text of over 20,000 characters, since that is not tokenised whole. Text
            adds ``before``, ``token`` and ``after``. Images add ``file``, a JPEG ``thumbnail``,
            and the position's ``left``, ``top``, ``width`` and ``height`` as shares of it.
            Chats add the ``role``. The columns named by ``keep`` follow, and a frame's ``index``.
            A profile of chosen ``neurons`` adds the whole passage's ``tokens``, and the neuron's
            ``activations`` on them, which are NaN where a token was not observed.
        """
        columns = self._evidence.examples_of(self._evidence.row(neuron))
        return pd.DataFrame(columns).set_index("observation")

    def splitter(self, neurons: str | Iterable[str] | None = None) -> NeuronSplitter:
        """Return a fitted splitter whose parts are this profile's concepts.

        It takes the frames of an extractor with ``rows="inputs"``, the neurons' ``layers`` in the
        profile's order, and ``site=["mlp_in", site]``. Where a site describes its own inputs, as
        the residual stream does, give that site alone.

        Parameters
        ----------
        neurons : str or list of str, default=None
            Labels, or ``"<layer>:<index>"``. By default all.

        Returns
        -------
        NeuronSplitter
        """
        return splitter_of(self._evidence, neurons)

    def rescore(self, scorer: Scorer | None = None, **parameters: object) -> "Profile":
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
            A new one, with the same concepts, context scores and significance.
        """
        if scorer is None:
            scorer = DPMIScorer(n_jobs=-1).set_params(**self._evidence.run.scorer)
        configured = clone(scorer).set_params(**parameters)
        checked = check_sketch_support(configured, self._evidence.mixtures.sketch.threshold)
        return Profile(refitted(self._with_added(), checked))

    def compare(self, other: "Profile", *, summary: bool = False) -> pd.DataFrame:
        """Compare neuron by neuron with a profile of the same observations.

        Parameters
        ----------
        other : Profile
            Such as that of another checkpoint of this model. One of another site, pooling or
            ``encode`` function is refused, and so is one whose verdicts come from another method.
        summary : bool, default=False
            Compare whole layers.

        Returns
        -------
        DataFrame
            One row for each neuron in both: ``layer``; each of ``polysemanticity``,
            ``n_concepts``, ``dpmi``, ``n_components``, ``context`` and ``n_contexts`` with its
            ``_other`` and its ``_change`` from here to there; ``verdict`` and ``verdict_other``;
            and ``shared_strongest``, the share of its 16 strongest inputs that stayed.
            ``beyond_noise`` says that ``polysemanticity`` changed by over 1.96 times its
            ``polysemanticity_change_error``. That error takes the two samples as independent,
            which is cautious, since they are of the same documents.

            With ``summary``, one row for each ``layer`` and ``measure``, which is a mean score or
            a verdict's share: its ``value`` here, that in the ``other``, and the ``change``, with
            a 95% interval from ``low`` to ``high`` that includes the choice of documents.
        """
        table = compare(self._evidence, other._evidence)
        return changes_by_layer(table, self._evidence) if summary else table

    def save(self, folder: str | os.PathLike, *, overwrite: bool = False) -> None:
        """Write the profile to a folder. An earlier result there stays until this one is whole.

        Parameters
        ----------
        folder : path
            Made if need be.
        overwrite : bool, default=False
            Replace a result that is already there. Files that skdpmi did not write are never
            replaced.
        """
        folder = Path(folder)
        check_target(folder, overwrite=overwrite)
        with sole_writer(folder):
            check_target(folder, overwrite=overwrite)  # another run may just have finished
            _storage.write(self._with_added(), folder)


def evidence_of(profile: Profile) -> Evidence:
    """What a profile found. Of any edits to its attributes, it has only the new columns."""
    contents = profile._with_added()
    if contents is profile._contents:
        return profile._evidence
    return replace(
        profile._evidence, neurons=contents.scores, added=contents.manifest["added_columns"]
    )


def catalogue_of(profile: Profile) -> Catalogue:
    return profile._catalogue


def is_saved_in(profile: Profile, folder: Path) -> bool:
    return _storage.holds(folder, profile._contents)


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
