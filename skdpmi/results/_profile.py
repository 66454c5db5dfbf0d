"""The result of profiling a model."""

import os
import warnings
from collections.abc import Iterable, Mapping, Sequence
from copy import deepcopy
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.base import clone

from .._utils import Scorer
from ..scorers import DPMIScorer, NeuronSplitter, check_sketch_support
from ._counting._comparison import changes_by_layer, compare
from ._counting._controls import with_other_corpus
from ._counting._summary import summary_of
from ._edits import check_unedited, with_scores
from ._evidence import Evidence
from ._folder._locking import sole_writer
from ._folder._ownership import check_target
from ._folder._pages import Pages, pages_in
from ._folder._reading import holds, read_folder
from ._folder._writing import write_folder
from ._notes import notes_of
from ._search._catalogue import Catalogue
from ._search._finding import find, table_of, why_none
from ._splitting import splitter_of
from ._stored._contents import Contents
from ._stored._mixtures import refitted


class Profile:
    """Holds every neuron's scores, and the evidence for them.

    :func:`profile` and :func:`load_profile` make it.

    Attributes
    ----------
    scores : DataFrame
        One row per neuron, with its ``layer``. The answer is in ``verdict``, ``polysemanticity``
        and the other columns of :meth:`ConceptScorer.describe`. The columns of
        :meth:`DPMIScorer.describe` are there too. On request there are ``dpmi_half_a`` and
        ``dpmi_half_b``, and ``p_value``, ``q_value`` and ``significant`` from
        :func:`mixture_test`, which say that a histogram is not Gaussian. ``write`` is the root
        mean square of the length of what the neuron adds to the residual stream, before any scale
        or norm that follows its MLP. It is missing or NaN where that is not known, as for latents,
        gates and pooled inputs.

        You may add columns, such as your own labels, and change values, such as a ``verdict``.
        Both are saved, shown in the report, and used by the methods. Changing one value changes no
        other, and rows are matched by their labels. You may not change ``layer``, ``end``,
        ``n_concepts`` or ``n_components``, nor drop a row or a measured column.
    components : DataFrame
        The fitted components, as from :meth:`DPMIScorer.mixtures`. An edit is refused.
    manifest : dict
        The model, its revision, the sites, the corpus, N and the parameters. An edit is refused.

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
        """Wrap the manifest, tables and arrays that a run or a folder gave as ``contents``."""
        self._contents = contents
        self._evidence = Evidence.read(contents)
        # The user gets copies, so that their edits can be told from what was measured.
        self.manifest = deepcopy(contents.manifest)
        self.scores = contents.scores.copy()
        self.components = contents.tables["components"].copy()

    def __repr__(self) -> str:
        """Return the model's name and the profile's size."""
        run = self._evidence.run
        n_neurons = len(self._evidence.neurons)
        return (
            f"<Profile of {run.model}: {n_neurons:,} neurons, {run.n_observations:,} observations>"
        )

    @property
    def notes(self) -> list[str]:
        """Return the facts about the data that bear on how to read this profile, as sentences."""
        return notes_of(evidence_of(self))

    def summary(self) -> pd.DataFrame:
        """Return each site's shares of the verdicts and its mean scores, beside its controls.

        Returns
        -------
        DataFrame
            One row per site. Every share has a 95% interval in ``_low`` and ``_high``, which
            includes the choice of documents.

            - ``sentence``: what differs from the controls and what does not, in plain words.
            - ``one``, ``several``, ``diffuse`` and ``rare``: shares of its neurons.
              ``clearly_several`` is the share with several concepts at a confidence of 0.8 or more.
            - ``explained`` and ``spread``: means over the neurons that are not rare.
            - Those seven for each control, with an ending: ``_random`` for random directions,
              ``_spliced`` for the maxima of two neurons that have one concept each, ``_untrained``
              after ``untrained=True``, and ``_other`` after :meth:`with_other_corpus`, which also
              gives ``agreement_other`` and ``kappa_other``.
            - The five shares with ``_weighted``, in which each neuron counts by its ``write``.
            - ``several_corrected``: ``several`` over ``several_spliced``, which makes up for those
              that are missed. Its interval also allows for false alarms.
            - ``dpmi`` and ``n_components``: means over the neurons that are not dead.
            - ``sparse`` and ``dead``: the shares with those flags. ``significant``, if it was
              measured, is the share that is not Gaussian.
        """
        return summary_of(evidence_of(self))

    def concepts(self, neuron: str | Iterable[str] | None = None) -> pd.DataFrame:
        """Return the concepts of all neurons, or of some. :meth:`examples` gives inputs of each.

        Parameters
        ----------
        neuron : str or list of str, default=None
            Labels, or ``"<layer>:<index>"``. By default all.

        Returns
        -------
        DataFrame
            One row per concept. A neuron's list begins with those of its peak, which is its few
            dozen strongest inputs. The others follow, largest first.

            - ``end``: the end of the neuron at which it lies. An end is *strong* on its top 3% of
              inputs, or on fewer if it fires on fewer.
            - ``peak``: whether it is one of the peak's concepts, and so counts for the verdict.
            - ``share``: its part of the peak's inputs, which is often 0 for the other concepts.
            - ``range_share``: its part of all inputs on which that end is strong.
            - ``precision``: on documents that did not define it, the chance that the end is strong
              on an input in it. It is NaN if that could not be tested.
            - ``cohesion`` (the mean cosine of two of its inputs), ``n_documents`` and
              ``description``.

            For a list or for all, the table begins with ``part`` (as in ``"6:120/1"``), ``neuron``,
            ``layer`` and the ``concept``'s number. For one neuron, that number is the index; text
            adds the commonest ``tokens``; and each column of the corpus that was kept, and a chat's
            ``role``, gives its commonest values among the concept's examples, with their shares.
        """
        evidence = self._evidence
        if isinstance(neuron, str):
            return evidence.concepts_of(evidence.row(neuron))
        catalogue = self._catalogue
        if neuron is None:
            return catalogue.table.copy()
        is_chosen = np.isin(catalogue.rows, [evidence.row(name) for name in neuron])
        return catalogue.table[is_chosen].reset_index(drop=True)

    def find(
        self,
        words: str | None = None,
        *,
        where: Mapping[str, object] | None = None,
        like: str | Sequence[str] | None = None,
    ) -> pd.DataFrame:
        """Find the matching concepts of all layers, best first. If none does, a warning says why.

        Parameters
        ----------
        words : str, default=None
            An example matches if its token lies in one of these words, or is one. Letter case is
            ignored, and so is how an accent is encoded. Quotes hold a phrase together, and commas
            make a list of equals. In scripts without spaces, a word may lie anywhere. For images,
            the words are sought in the file's name and in the kept columns. Among the words,
            ``source=german`` does what ``where`` does.
        where : dict, default=None
            By a column that was kept, the value that an example must have, or a list of values.
            With ``words``, an example must match both.
        like : str, default=None
            In place of those, a concept such as ``"3:669/0"``, to find it in other neurons. It may
            stand in a list of one.

        Returns
        -------
        DataFrame
            One row per concept: ``part``, ``neuron``, ``layer``, ``match`` and ``description``;
            ``peak``, ``share``, ``range_share``, ``precision`` and ``n_documents``, as in
            :meth:`concepts`; and ``matched``. A neuron whose only matching examples lie outside
            its concepts has a row for its rest, such as ``"0:417/rest"``.

            The rows are sorted by ``matched``, and then by ``match``. ``matched`` is ``"phrase"``
            if an example lies in your words as they follow each other, ``"all words"`` if each word
            has an example, and ``"word"`` if one has. It is ``"piece"`` if the concept has as many
            examples on the same tokens in other words. Without words it is ``"column"`` or
            ``"likeness"``.

            ``match`` runs from 0 to 1. It is the F1 of two shares, which are estimated from the
            examples: that of the concept's inputs that match, and that of the corpus's matching
            inputs that the concept holds. To foretell unseen text, it is then multiplied by the
            fourth root of the ``precision``. For a concept whose ``range_share`` is NaN, it is the
            first share alone. With ``like``, ``match`` is the mean cosine of the given concept's
            examples with this one's centre, and those from 0.2 are listed.
        """
        found = find(self._evidence, self._catalogue, words, where, like)
        if not len(found.parts):
            warnings.warn(why_none(self._evidence, words, where), stacklevel=2)
        return table_of(self._catalogue, found)

    def examples(self, neuron: str) -> pd.DataFrame:
        """Return the inputs that were kept for a neuron, strongest first.

        A concept's examples are its inputs in the neuron's peak, and up to six more that were drawn
        at random from all inputs of the concept on which the neuron is strong.

        Parameters
        ----------
        neuron : str
            Its label, or ``"<layer>:<index>"``.

        Returns
        -------
        DataFrame
            One row per observation: ``activation``; the ``concept`` that it is an example of, or
            -1; the likeliest ``component``, counted in order of mean; whether it was ``sampled`` at
            random rather than kept for its strength; and the input's index, ``source``, with any
            ``position``. That is -1 in a text of over 20,000 characters, which is not tokenised
            whole.

            Text adds ``before``, ``token`` and ``after``. Images add ``file``, a JPEG
            ``thumbnail``, and as shares of it the ``left``, ``top``, ``width`` and ``height``.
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
            A new one, with the same concepts and significance. The columns that you added, and the
            values that you changed, are kept.
        """
        if scorer is None:
            scorer = DPMIScorer(n_jobs=-1).set_params(**self._evidence.run.scorer)
        configured = clone(scorer).set_params(**parameters)
        checked = check_sketch_support(configured, self._evidence.mixtures.sketch.threshold)
        return Profile(refitted(self._edited_contents(), checked))

    def compare(self, other: "Profile", *, summary: bool = False) -> pd.DataFrame:
        """Compare neuron by neuron with another model on this corpus, or this model on another.

        Parameters
        ----------
        other : Profile
            One in which both the weights and the observations differ is refused. So is one of
            another site, pooling or ``encode`` function, or whose verdicts have another method.
        summary : bool, default=False
            Compare whole layers.

        Returns
        -------
        DataFrame
            One row for each neuron in both: ``layer``; each of ``polysemanticity``,
            ``n_concepts``, ``explained``, ``spread``, ``dpmi`` and ``n_components`` with its
            ``_other`` and its ``_change`` from here to there; ``verdict`` and ``verdict_other``;
            and ``shared_strongest``, the share of its 16 strongest inputs that stayed, which is NaN
            between two corpora. A rare neuron's ``polysemanticity``, ``explained`` and ``spread``
            are NaN, and so are a dead neuron's ``dpmi`` and ``n_components``.
            ``beyond_noise`` says that ``polysemanticity`` changed by over 1.96 times its
            ``polysemanticity_change_error``. That error takes the two samples as independent,
            which is cautious where they are of the same documents.

            With ``summary``, one row for each ``layer`` and ``measure``, which is a mean score or
            a verdict's share: its ``value`` here, that in the ``other``, and the ``change``, with
            a 95% interval from ``low`` to ``high`` that includes the choice of documents. A mean
            is over the neurons that have a score in both profiles, and ``n_neurons`` counts them.
            Every row also has its layer's ``agreement``, the share of neurons that keep their
            verdict, and Cohen's ``kappa``, which is 0 if chance alone would give as much.
        """
        evidence = evidence_of(self)
        table = compare(evidence, evidence_of(other))
        if summary:
            return changes_by_layer(table, evidence.concepts)
        return table

    def with_other_corpus(self, other: "Profile") -> "Profile":
        """Keep the verdicts of the same model on another corpus as a control.

        Parameters
        ----------
        other : Profile
            Of the same weights and sites, on other documents.

        Returns
        -------
        Profile
            A new one, whose :meth:`summary`, plots and report show that control.
        """
        return Profile(with_other_corpus(self._edited_contents(), evidence_of(other)))

    def save(self, folder: str | os.PathLike, *, overwrite: bool = False) -> None:
        """Write the profile to a folder. An earlier result there stays until this one is whole.

        A report, and any neurons' pages, that lie in the folder are written again.

        Parameters
        ----------
        folder : path
            Made if need be.
        overwrite : bool, default=False
            Replace a result that is already there. Files that skdpmi did not write are never
            replaced.
        """
        contents = self._edited_contents()
        folder = Path(folder)
        check_target(folder, overwrite=overwrite)
        with sole_writer(folder):
            check_target(folder, overwrite=overwrite)  # another run may just have finished
            write_contents(contents, folder)

    @cached_property
    def _catalogue(self) -> Catalogue:
        """Return the table of all concepts, with their examples. It is made when first needed."""
        return Catalogue.of(self._evidence)

    def _edited_contents(self) -> Contents:
        """Return the contents with the user's edits. Raise a ValueError if one cannot be kept."""
        check_unedited(self._contents, self.manifest, self.components)
        return with_scores(self._contents, self.scores)


def evidence_of(profile: Profile) -> Evidence:
    """Return what a profile found, with the user's edits of its scores.

    It has the scores as ``neurons``, and the ``run``, ``sites``, ``mixtures``, ``examples``,
    ``excerpts`` and any ``concepts``. An edit that cannot be kept raises a ValueError.
    """
    contents = profile._edited_contents()
    if contents is profile._contents:
        return profile._evidence
    # The other parts are shared, and so is all that they have cached.
    return replace(
        profile._evidence,
        neurons=contents.scores,
        added=contents.added_columns,
        edited=contents.edited_cells,
    )


def catalogue_of(profile: Profile) -> Catalogue:
    """Return all concepts of a profile in one table, with their examples.

    ``table`` is that of ``Profile.concepts``. For each membership of an example in a concept,
    ``owners`` has the concept's position in it, and ``places`` the example's row in the excerpts.
    """
    return profile._catalogue


def is_saved_in(profile: Profile, folder: Path) -> bool:
    """Return whether a folder holds this very profile, with the user's edits."""
    return holds(folder, profile._edited_contents())


def write_contents(contents: Contents, folder: Path) -> None:
    """Write a profile's contents in place of any in a folder, and renew the pages that lie there.

    The caller holds the folder's lock, and has checked what is there.
    """
    pages = pages_in(folder, contents.scores.index)
    write_folder(contents, folder, outdated=pages.renewable())
    if pages.renewable():
        _renew(pages, Profile(contents))
    if pages.orphans:
        names = ", ".join(path.name for path in pages.orphans)
        warnings.warn(
            f"These pages in {folder} still show an earlier profile, since they are named after no "
            f"neuron of this one: {names}.",
            stacklevel=3,
        )


def _renew(pages: Pages, profile: Profile) -> None:
    """Write the report and the neurons' pages of a folder again, from the profile now in it.

    ``pages`` has the path of the ``report``, or None, and in ``of_neurons`` each neuron's label by
    the path of its page.
    """
    # The one import against the layout: report/ builds on this package, and yet a save must renew
    # the pages that it outdates. It is deferred, so that neither package needs the other to load.
    from ..report import show_neuron, write_report

    if pages.report is not None:
        write_report(profile, pages.report)
    for path, label in pages.of_neurons.items():
        show_neuron(profile, label).save(path)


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
    return Profile(read_folder(Path(folder)))
