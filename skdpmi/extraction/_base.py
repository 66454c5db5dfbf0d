"""The estimator contract that every extractor shares."""

import inspect
import os
import warnings
from collections.abc import Iterable, Iterator
from contextlib import suppress
from copy import deepcopy
from pathlib import Path
from typing import Self, TypeAlias
from zipfile import BadZipFile

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn import get_config
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags
from tqdm.auto import tqdm

from .._utils import (
    BOTH_SIGNS,
    INPUT,
    OBSERVED,
    SITES,
    atomic_write,
    check_choice,
    check_integer,
    require,
    to_numpy,
)
from ..corpus import Corpus, open_corpus
from ._carried import VALUES, carried, room_for_units
from ._digest import cache_name, first_cache_name, observations_digest
from ._options import ReadOptions
from ._plan import MAX_OBSERVATIONS, Plan
from ._reader import Reader

MAX_VALUES = 2**33  # of one frame: 32 GiB

Inputs: TypeAlias = str | os.PathLike | Iterable[object]
"""Files or a folder; a table or a data set; or texts, chats, token ids, images or rows."""

PARAMETERS = """\
layers : int or sequence of int, default=None
    Block indices, negative from the end. By default all.
capture : {"output", "input"}, default="output"
    Which side of a module path or glob to read.
call : int, default=None
    Which call to read, of a module that runs several times in a pass.
rows : {"neurons", "inputs"}, default="neurons"
    The frame's rows: neurons for a scorer, inputs for a selector or a classifier.
pooling : {None, "mean", "max", "first", "last"}, default=None
    ``None`` makes each token or position an observation. Otherwise there is exactly one for
    each input, in order, and ``max_observations`` does not apply.
column : str, default=None
    The column that holds the inputs, in a table, a file or a data set. By default ``"text"``, or
    else ``"messages"``, ``"input_ids"``, ``"image"`` or another usual name.
keep : str or list of str, default=None
    Other columns of the corpus, which ``origins`` then gives for each observation.
max_documents : int, default=None
    Read no more inputs than these. By default all, but 100,000 of a streamed data set.
neurons_per_layer : int, default=None
    Keep a random sample of each site's neurons.
batch_size : int, default=32
    Most inputs in a forward pass. Results do not depend on it.
device : str or torch.device, default=None
    By default, where the model is. A loaded model that is elsewhere is copied, not moved.
dtype : str or torch.dtype, default=None
    By default a loaded model's own, and float32 for a name.
cache_dir : path, default=None
    Keep results in this folder, keyed by the model, the sites and the inputs.
random_state : int, default=0
    Seeds the samples of observations and of neurons.
verbose : bool, default=False
    Show a progress bar."""

HUB_PARAMETERS = """\
revision : str, default=None
    A branch, tag or commit of a model on the hub.
trust_remote_code : bool, default=False
    Let a model's repository run its own code.
allow_pickle : bool, default=False
    Accept a checkpoint that has only pickled weights (``pytorch_model.bin``).
device_map : str or dict, default=None
    Spread a model that is given by name over several devices and the disk, as in transformers'
    ``from_pretrained``: ``"auto"``, or a device for each module.
max_memory : dict, default=None
    With ``device_map``, the most to use of each device, as in ``{0: "20GiB", "cpu": "60GiB"}``.
offload_folder : path, default=None
    With ``device_map``, where weights go that fit on no device."""


# The frames carry their orientation in their axis names, which scikit-learn's wrapping would drop.
class BaseExtractor(TransformerMixin, BaseEstimator, auto_wrap_output_keys=None):  # type: ignore[call-arg]
    """Turns inputs into a labelled frame of a model's activations."""

    _reader_type: type[Reader]
    _output: str | None = None

    def _store(self, parameters: dict[str, object]) -> None:
        self.__dict__.update({name: parameters[name] for name in parameters if name != "self"})

    def fit(self, X: Inputs, y: ArrayLike | None = None) -> Self:
        """Check the parameters, load the model and find the sites, with one small probe."""
        self._example = self._first_input(X)
        self.sites_ = self._site_labels(self._example)
        return self

    def _site_labels(self, example: list[object] | None) -> list[str]:
        return [site.label for site in self._reader(*example or []).sites]

    def transform(self, X: Inputs) -> pd.DataFrame:
        """Run the model on ``X`` and return the activations, on axes ``neuron`` and ``input``."""
        return self._extract(X, remember=False)

    def fit_transform(
        self, X: Inputs, y: ArrayLike | None = None, **fit_params: object
    ) -> pd.DataFrame:
        """Fit and transform. The next ``transform`` of the same inputs reuses this pass."""
        return self.fit(X)._extract(X, remember=True)

    def origins(self, X: Inputs) -> pd.DataFrame:
        """Say where each observation of ``transform(X)`` comes from.

        Returns
        -------
        DataFrame
            One row per observation, with the index of its input as ``source``. Without pooling
            there is also its ``position`` there and the ``token``, or the image's ``file``, and in
            a chat the ``role``. The columns named by ``keep`` follow, and a frame's own ``index``.
        """
        reader, plan = self._plan(X)
        return self._origins(reader, plan)

    def get_feature_names_out(self, input_features: ArrayLike | None = None) -> np.ndarray:
        """Return the neurons' labels, which are the columns when ``rows="inputs"``."""
        if self.rows != "inputs":
            raise ValueError("With rows='neurons' the columns depend on the inputs.")
        example = getattr(self, "_example", None)
        if example is None:
            raise ValueError("Fit this extractor on a list or an array first.")
        return self._plan(example)[0].labels().to_numpy(dtype=object)

    def set_output(self, *, transform: str | None = None) -> Self:
        """Accept a pipeline's setting. ``"polars"`` applies with ``rows="inputs"``.

        Otherwise the output is a pandas frame, since polars has no index for the neurons' labels.
        """
        check_choice("transform", transform, (None, "default", "pandas", "polars"))
        self._output = transform or self._output
        return self

    def _first_input(self, X: Inputs) -> list[object] | None:
        if isinstance(X, Iterator):  # looking would use it up
            return None
        return self._corpus(X, verbose=False).head

    def _corpus(self, X: Inputs, *, verbose: bool) -> Corpus:
        options = {"column": self.column, "keep": self.keep, "max_documents": self.max_documents}
        return open_corpus(X, self._reader_type.kind, verbose=verbose, **options)

    def _reader(self, example: object = None) -> Reader:
        check_choice("rows", self.rows, ("neurons", "inputs"))
        check_integer("max_observations", self.max_observations, 1, MAX_OBSERVATIONS, optional=True)
        parameters = self.get_params(deep=False) | {"counts_positions": True}
        return self._reader_type(ReadOptions.among(parameters), example)

    def _plan(self, X: Inputs, *, described: bool = False) -> tuple[Reader, Plan]:
        corpus, pooled = self._corpus(X, verbose=self.verbose), self.pooling is not None
        reader = self._reader(*corpus.head)
        if described:
            reader.add_context_sites()
        plan = reader.plan(corpus.items, None if pooled else self.max_observations, aligned=pooled)
        plan.index = corpus.index
        return reader, plan

    def _origins(self, reader: Reader, plan: Plan) -> pd.DataFrame:
        origins = pd.DataFrame({"source": plan.inputs})
        if plan.pooled or not reader.taps[0].grid:
            labels = _input_labels(plan, plan.inputs)
        else:
            origins = origins.assign(**reader.origins(list(plan.locate(np.arange(len(plan))))))
            places = zip(plan.inputs, origins["position"])
            labels = pd.Index([f"{i}:{position}" for i, position in places], name=INPUT)
        kept = plan.kept_columns().rename(columns={name: f"{name}_kept" for name in origins})
        return origins.join(kept, on="source").set_axis(labels)

    def _extract(self, X: Inputs, *, remember: bool) -> pd.DataFrame:
        reader, plan = self._plan(X, described=True)
        labels = reader.labels()
        if len(labels) * len(plan) > MAX_VALUES:
            raise ValueError(
                f"{len(labels):,} neurons by {len(plan):,} observations would take over 32 GiB. "
                "Choose fewer layers or observations, or stream them with skdpmi.profile."
            )
        observed = observations_digest(reader, plan.pieces)
        remembered_name, arrays = self.__dict__.pop("_remembered", (None, None))
        name = ""
        if remember or remembered_name or self.cache_dir is not None:
            name = cache_name(reader, observed, min(plan.pieces, key=lambda piece: piece.length))
        if remembered_name != name:
            arrays = self._cached(reader, observed, name)
        if arrays is None:
            arrays = self._run(reader, plan)
            self._cache(name, arrays)
        if remember:  # Pipeline.fit runs the corpus, and score_samples would run it again
            self._remembered = name, arrays | {VALUES: arrays[VALUES].copy()}
        frame = pd.DataFrame(arrays[VALUES], labels, self._origins(reader, plan).index, copy=False)
        frame.attrs[OBSERVED] = carried(observed, reader, plan, frame.columns, arrays)
        frame.attrs[SITES] = [reader.record(tap) for tap in reader.chosen_taps()]
        sites = zip(reader.chosen_taps(), reader.takes_both_signs())
        frame.attrs[BOTH_SIGNS] = [tap.site.label for tap, both in sites if both]
        if self.rows == "neurons":
            return frame
        if (self._output or get_config()["transform_output"]) == "polars":
            return require("polars", "dev").from_numpy(arrays[VALUES], list(labels), orient="col")
        return frame.T

    def _run(self, reader: Reader, plan: Plan) -> dict[str, np.ndarray]:
        values = np.empty((len(reader.labels()), len(plan)), np.float32)
        units = room_for_units(reader, values)
        with tqdm(total=len(plan), unit=" observations", disable=not self.verbose) as progress:
            for step in plan.steps(reader.step_size(plan)):
                observations, tensors = reader.observe(step)
                start = 0
                for site, tensor in enumerate(tensors[: reader.n_chosen]):
                    kept = to_numpy(reader.keep_neurons(site, tensor)).T
                    values[start : start + len(kept), observations] = kept
                    start += len(kept)
                for tap, own in units.items():
                    own[observations] = to_numpy(tensors[tap])
                progress.update(len(observations))
        return {VALUES: values} | {f"units{tap}": own for tap, own in units.items()}

    def _cached(self, reader: Reader, observed: str, name: str) -> dict[str, np.ndarray] | None:
        if self.cache_dir is None:
            return None
        folder = Path(self.cache_dir)
        if not (folder / name).exists() and any(folder.glob("v1-*.npz")):
            name = first_cache_name(reader, observed) or name
        damaged = FileNotFoundError, BadZipFile, EOFError, ValueError
        with suppress(*damaged), (folder / name).open("rb") as file:
            return dict(np.load(file))
        return None

    def _cache(self, name: str, arrays: dict[str, np.ndarray]) -> None:
        if self.cache_dir is None:
            return
        path = Path(self.cache_dir) / name
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            with atomic_write(path) as target:
                np.savez(target, **arrays)  # type: ignore[arg-type]
        except OSError as error:
            warnings.warn(f"The activations were not cached. {error}", stacklevel=2)

    def __sklearn_clone__(self) -> Self:
        shared = {"model", "tokenizer", "preprocess"}
        parameters = self.get_params(deep=False)
        for name in parameters.keys() - shared:
            parameters[name] = deepcopy(parameters[name])
        cloned = type(self)(**parameters)
        return cloned.set_output(transform=self._output) if self._output else cloned

    def __setstate__(self, state: dict[str, object]) -> None:
        # One that an earlier release pickled lacks the parameters that were added since.
        parameters = inspect.signature(type(self)).parameters.values()
        defaults = {p.name: p.default for p in parameters if p.default is not p.empty}
        super().__setstate__(defaults | state)

    def __getstate__(self) -> dict[str, object]:
        return {k: v for k, v in super().__getstate__().items() if k != "_remembered"}

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array = False  # only what the model takes will do
        tags.requires_fit = False
        return tags


def _input_labels(plan: Plan, inputs: np.ndarray) -> pd.Index:
    """A frame's own index is kept, because scikit-learn joins a transformer's output on it."""
    if plan.index is None:
        return pd.Index(inputs, name=INPUT)
    labels = plan.index[inputs]
    return labels if labels.nlevels > 1 else labels.rename(INPUT)
