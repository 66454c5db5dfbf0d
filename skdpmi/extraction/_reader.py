"""Run pieces of input through a model, and read the activations at its sites."""

from __future__ import annotations

import math
import warnings
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from .._utils import NEURON, SiteRecord, check_integer, like, nearest_names, require
from ..concepts import Passages, Surroundings, repeats
from ..models import (
    Anatomy,
    NoReadoutError,
    Probe,
    Readout,
    Seen,
    Site,
    anatomy_of,
    capture,
    check_classifies,
    choose_call,
    class_names,
    default_site,
    first_weight,
    is_a_gate,
    load_model,
    logits_of,
    missing_weights,
    mlp_input,
    model_name,
    resolve_sites,
    routings,
    takes_both_signs,
)
from ._options import ReadOptions
from ._plan import Excerpts, Located, Piece, Plan, Tap, documents_of, keys_of

if TYPE_CHECKING:
    from torch import Tensor
    from torch.nn import Module

# Activations held at once, within the bounds on observations that keep the per-step work small.
STEP_VALUES, MIN_STEP, MAX_STEP = 2**26, 256, 2048


class Reader:
    """Sites in a loaded model. It pickles without weights that have a name.

    A subclass says how its kind of input is planned, batched and laid out.
    """

    kind: str
    # Give every position of an image, on each site's own grid, and not only those of the plan.
    reads_everywhere = False

    def __init__(self, options: ReadOptions, example: object = None) -> None:
        """``example`` is one of the inputs, for a kind of which the reader cannot make one up."""
        self.options, self.example = options, example
        self.taps: list[Tap] = []
        self._expert_widths: dict[str, int] = {}
        self.root = self.anatomy.root  # the tower to run
        names = self.site_names()
        names = [names] if isinstance(names, str) else list(names)
        self.sites = self._with_each_expert(resolve_sites(self.model, self.anatomy, names, options))
        self.n_chosen = len(self.sites)  # any later sites only describe the inputs
        self.describing: list[int] = []  # for each chosen site, the one that describes its inputs
        self.chosen: dict[int, np.ndarray] = {}  # by site, its neurons that were asked for by name
        self._check_weights()

    @cached_property
    def model(self) -> Module:
        return load_model(self.options)

    @cached_property
    def anatomy(self) -> Anatomy:
        return anatomy_of(self.model, self.kind, self._probe())

    @property
    def tower(self) -> Module:
        return self.model.get_submodule(self.root)

    def __getstate__(self) -> dict[str, object]:
        loaded = ("model", "anatomy", "tokenizer")
        return {name: value for name, value in vars(self).items() if name not in loaded}

    def logits(self, batch: list[Piece]) -> Tensor:
        """The model's own output: (texts, tokens, vocabulary) or (inputs, classes)."""
        return logits_of(self.model, lambda: self.forward(batch))

    def check_has_logits(self) -> None:
        check_classifies(self.model, self.anatomy)

    def answer_names(self, ids: np.ndarray) -> list[str]:
        """Tokens as text, or classes by name where the model has names for them."""
        names = class_names(self.model, model_name(self.options.model))
        return [names.get(number, str(number)) for number in ids.tolist()]

    def answer_id(self, answer: str | int, n_answers: int) -> int:
        """Of a token or a class, which is given by name or by its id."""
        if not isinstance(answer, str):
            check_integer("target", answer, 0, n_answers - 1)
            return int(answer)
        return self._answer_named(answer, n_answers)

    def _answer_named(self, answer: str, n_answers: int) -> int:
        """A class may have several names, as in "tabby, tabby cat"."""
        names = self.answer_names(np.arange(n_answers))
        found = [n for n, name in enumerate(names) if name == answer] or [
            n for n, name in enumerate(names) if answer.casefold() in name.casefold().split(", ")
        ]
        if len(found) != 1:
            near = ", ".join(f"{n} for {names[n]!r}" for n in found) or nearest_names(answer, names)
            raise ValueError(f"No single class is called {answer!r}. The nearest are: {near}.")
        return found[0]

    def readout(self) -> Readout:
        raise NoReadoutError("Only a language model promotes tokens.")

    def _probe(self) -> Probe:
        """A batch of ``_probe_size`` small inputs."""
        raise NotImplementedError

    @property
    def _probe_size(self) -> int:
        """Two inputs show where the batch lies, but some models take only one at a time."""
        return min(2, self.options.batch_size)

    def site_names(self) -> str | list[str]:
        """The site that was asked for, or else the default for this model."""
        return self.options.site or default_site(self.anatomy, self.options)

    def _with_each_expert(self, sites: list[Site]) -> list[Site]:
        mixtures = [site.path for site in sites if site.expert is not None]
        if not mixtures:
            return sites
        probe = self._probe()
        found = routings(self.model, mixtures, lambda: probe.run(self.tower, probe.batch))
        self._expert_widths = {path: routed.width for path, routed in found.items()}
        expanded = []
        for site in sites:
            if site.expert is None:
                expanded.append(site)
                continue
            for expert in range(found[site.path].n_experts):
                expanded.append(replace(site, expert=expert, name=f"{site.label}.experts.{expert}"))
        return expanded

    def _check_weights(self) -> None:
        """Refuse random weights in a block or before a site, and name any others."""
        missing = missing_weights(self.model)
        if not missing:
            return
        ran = [path for path, side in self.anatomy.seen if side == "input"]
        read = tuple(site.path for site in self.sites)
        last = max((index for index, path in enumerate(ran) if path.startswith(read)), default=0)
        earlier = set(ran[: last + 1])
        needed = [k for k in missing if k.rpartition(".")[0] in earlier or self.anatomy.block_of(k)]
        names = needed or missing
        listed = ", ".join(names[:4]) + (f" and {len(names) - 4} more" if len(names) > 4 else "")
        if needed:
            raise ValueError(
                f"The checkpoint {self.options.model} is missing weights, which would be random: "
                f"{listed}. Check that its keys have no prefix, and belong to this configuration."
            )
        warnings.warn(
            f"The checkpoint is missing {listed}. They are random, but come after the sites.",
            stacklevel=2,
        )

    def plan(self, inputs: Iterable[object], limit: int | None, *, aligned: bool) -> Plan:
        """Choose at most ``limit`` observations; measure the taps. ``aligned`` skips no input."""
        raise NotImplementedError

    def sources(self, located: list[Located]) -> Excerpts:
        """What to show of some observations."""
        return Excerpts([b""], np.zeros(len(located), int), np.zeros((len(located), 4)))

    def origins(self, located: list[Located]) -> dict[str, Sequence[object]]:
        """What there is to say about each observation's place in its input."""
        return {"position": [own.position for own in located]}

    def identity(self, piece: Piece) -> bytes:
        """What a piece's activations depend on."""
        raise NotImplementedError

    def repeats(self, plan: Plan, *, anywhere: bool = False) -> np.ndarray:
        """Which observations show again what another shows, such as those of a copy."""
        firsts = plan.first_pieces()
        is_copy = np.zeros(len(firsts), bool)
        if firsts[0].content:
            digests = [np.frombuffer(piece.content, np.uint64, 1) for piece in firsts]
            is_copy = np.concatenate(repeats(digests, anywhere=anywhere))
        return is_copy.repeat(plan.sizes())

    def passages(self, plan: Plan, tap: Tap) -> Passages:
        """Of the observations as ``numbers`` counts them."""
        firsts, sizes = plan.first_pieces(), plan.sizes()
        is_copy = self.repeats(plan)[sizes.cumsum() - sizes]
        if self.reads_everywhere:
            sizes = np.full(len(firsts), math.prod(tap.grid))
        keys = keys_of([piece.content or self.identity(piece) for piece in firsts])
        repeated = np.flatnonzero(is_copy.repeat(sizes))
        return Passages.of_sizes(sizes, documents_of(firsts), keys, repeated)

    def read_everywhere(self, plan: Plan) -> None:
        """From now on ``observe`` also gives the positions that the plan leaves out, if any."""

    def numbers(self, tap: Tap, step: list[Piece], observations: np.ndarray) -> np.ndarray:
        """A number for each row that ``observe`` gave. Usually it is the observation's own."""
        return observations

    def n_numbers(self, plan: Plan, tap: Tap) -> int:
        return len(plan.pieces) * math.prod(tap.grid) if self.reads_everywhere else len(plan)

    def observed_rows(self, tensor: Tensor, tap: Tap, step: list[Piece]) -> Tensor:
        """Of the rows that ``observe`` gave, those of the plan's observations."""
        return tensor

    def locate(self, plan: Plan, tap: Tap, numbers: np.ndarray) -> list[Located]:
        return list(plan.locate(numbers))

    def surroundings(self, plan: Plan, located: list[Located]) -> Surroundings:
        kept = plan.kept_columns().drop(columns="index", errors="ignore")
        rows = kept.index.get_indexer([own.piece.input for own in located])
        labels = {
            str(name).removeprefix("corpus_"): own.to_numpy()[rows] for name, own in kept.items()
        }
        return Surroundings([], np.zeros(len(rows), int), np.zeros((len(rows), 2), int), labels)

    def variant(self) -> str:
        """What else all activations depend on, such as the preprocessing."""
        return ""

    def forward(self, pieces: list[Piece]) -> None:
        """Run one batch."""
        raise NotImplementedError

    def _measure(self, site: Site, seen: Seen) -> Tap:
        raise NotImplementedError

    def _select(self, tensor: Tensor, tap: Tap, pieces: list[Piece]) -> Tensor:
        """A copy with a row for each position observed or, with pooling, for each piece."""
        raise NotImplementedError

    def add_context_sites(self) -> None:
        """Also read what describes each site's inputs: its MLP's input, or else the site itself."""
        for site in self.sites[: self.n_chosen]:
            block = self.anatomy.block_of(site.path)
            context = mlp_input(block, site.layer) if block and block.path != site.path else None
            if context is None or not self._lies_beside(context, site):
                context = site
            self.describing.append(self.add_site(context))

    def chosen_taps(self) -> list[Tap]:
        return self.taps[: self.n_chosen]

    def add_site(self, site: Site) -> int:
        """The index of a site that is read from now on."""
        known = [replace(own, call=own.call or 0) for own in self.sites]
        if replace(site, call=site.call or 0) in known:
            return known.index(replace(site, call=site.call or 0))
        self.sites.append(site)
        return len(known)

    def takes_both_signs(self) -> list[bool]:
        """For each site, whether its negative values mean as much as its positive ones."""
        return [takes_both_signs(self.anatomy, site) for site in self.sites]

    def reads_only_gates(self) -> bool:
        """Whether a site is ``mlp_pre`` in a gated MLP, and so not what the next layer gets."""
        return any(is_a_gate(self.anatomy, site) for site in self.sites)

    def tap(self, site: Site) -> Tap:
        """A site's call, width and positions, as the probe found them."""
        call, seen = choose_call(self.anatomy, site)
        tap = self._measure(replace(site, call=call), seen)
        if site.expert is not None:
            return replace(tap, width=self._expert_widths[site.path])
        return replace(tap, width=len(site.columns)) if site.columns else tap

    def record(self, tap: Tap) -> SiteRecord:
        site, columns = tap.site, tap.site.columns
        hook_names = {path: name for name, path in self.anatomy.hook_paths.items()}
        return SiteRecord(
            label=site.name or hook_names.get(site.path) or site.path.replace("._orig_mod", ""),
            path=site.path,
            capture=site.capture,
            layer=int(site.layer),
            call=int(site.call or 0),
            n_calls=len(self.anatomy.seen[site.path, site.capture]),
            columns=[columns.start, columns.stop, columns.step] if columns else None,
            expert=site.expert,
            width=int(tap.width),
            channel_axis=int(tap.channel_axis),
            kind=self.kind,
            pooling=self.options.pooling,
        )

    def measure(self) -> None:
        self.taps = [self.tap(site) for site in self.sites]

    def _lies_beside(self, site: Site, other: Site) -> bool:
        """Whether a site can be read, at the same positions as another."""
        try:
            return self.tap(site).grid == self.tap(other).grid or self.options.pooling is not None
        except ValueError:
            return False

    def choose(self, names: Iterable[str]) -> None:
        """Read only some neurons or latents, which go by label or as ``<layer>:<index>``."""
        by_site = defaultdict(set)
        labels = [self.record(self.tap(site))["label"] for site in self.sites]
        for name in names:
            place, _, index = str(name).rpartition(":")
            found = [
                number
                for number, (site, label) in enumerate(zip(self.sites, labels))
                if place.removesuffix(".latent") in (label, site.label, str(site.layer))
            ]
            if len(found) != 1 or not index.isdecimal():
                raise ValueError(
                    f"No single neuron at site={self.site_names()!r} is called {name!r}. Its "
                    f"neurons run from {labels[0]}:0, or {self.sites[0].layer}:0, to those of "
                    f"{labels[-1]}."
                )
            by_site[found[0]].add(int(index))
        if not by_site:
            raise ValueError("Name at least one neuron.")
        self.sites = [self.sites[number] for number in sorted(by_site)]
        self.chosen = dict(enumerate(np.array(sorted(by_site[n])) for n in sorted(by_site)))
        self.n_chosen = len(self.sites)

    def neurons(self, site: int, width: int) -> np.ndarray:
        """Those to keep of a site. A random sample is the same for all sites of one width."""
        count = self.options.neurons_per_layer
        if self.chosen:
            if self.chosen[site][-1] >= width:
                name = f"{self.sites[site].label}:{self.chosen[site][-1]}"
                raise ValueError(f"No single neuron is called {name}: the last is {width - 1}.")
            return self.chosen[site]
        if count is None or count >= width:
            return np.arange(width)
        rng = np.random.default_rng([self.options.random_state, width])
        return np.sort(rng.permutation(width)[:count])

    def keep_neurons(self, site: int, tensor: Tensor) -> Tensor:
        kept = self.neurons(site, tensor.shape[1])
        return tensor if len(kept) == tensor.shape[1] else tensor[:, like(kept, tensor)]

    def labels(self) -> pd.Index:
        taps = enumerate(self.chosen_taps())
        names = [f"{tap.site.label}:{i}" for n, tap in taps for i in self.neurons(n, tap.width)]
        return pd.Index(names, name=NEURON)

    def step_size(self, plan: Plan, n_latents: int = 0) -> int:
        width = sum(tap.width for tap in self.taps) + n_latents
        return int(np.clip(STEP_VALUES // width, MIN_STEP, MAX_STEP))

    def observe(self, step: list[Piece]) -> tuple[np.ndarray, list[Tensor]]:
        """The step's observation indices, and each tap's tensor of (observations, width)."""
        torch = require("torch")
        step = sorted(step, key=lambda piece: -piece.length)
        batches = [self._read(batch) for batch in self.batches(step)]
        # Taking the parts out as they are joined keeps only one copy alive.
        tensors = []
        for _ in self.taps:
            parts = [batch.pop(0) for batch in batches]
            tensors.append(torch.cat(parts) if len(parts) > 1 else parts[0])
        if self.options.pooling is None:
            indices = [piece.observation + np.arange(len(piece.positions)) for piece in step]
            return np.concatenate(indices), tensors
        observations, owner = np.unique([piece.observation for piece in step], return_inverse=True)
        if len(observations) == len(step):
            return observations[owner], tensors
        sizes = np.array([len(piece.positions) for piece in step])
        shares = sizes / np.bincount(owner, sizes)[owner]
        return observations, [self._pool_pieces(tensor, owner, shares) for tensor in tensors]

    def _read(self, batch: list[Piece]) -> list[Tensor]:
        device = first_weight(self.model).device  # a model may be spread over several

        def select(index: int, tensor: Tensor) -> Tensor:
            return _at_least_float32(self._select(tensor, self.taps[index], batch)).to(device)

        sites = [tap.site for tap in self.taps]
        return capture(self.model, sites, lambda: self.forward(batch), select)

    def batches(self, step: list[Piece]) -> Iterator[list[Piece]]:
        start = 0
        while start < len(step):
            size = max(1, min(self.options.batch_size, MAX_STEP // step[start].length))
            yield step[start : start + size]
            start += size

    def _pool_pieces(self, rows: Tensor, owner: np.ndarray, shares: np.ndarray) -> Tensor:
        """Pool again over the pieces of each long text."""
        index = require("torch").as_tensor(owner, device=rows.device)[:, None].expand_as(rows)
        pooled = rows.new_empty(owner.max() + 1, rows.shape[1])
        if self.options.pooling == "max":
            return pooled.scatter_reduce(0, index, rows, "amax", include_self=False)
        weighted = rows * rows.new_tensor(shares)[:, None]
        return pooled.scatter_reduce(0, index, weighted, "sum", include_self=False)

    def _pool(self, rows: Tensor) -> Tensor:
        """Reduce the next-to-last axis, of positions."""
        pooling = self.options.pooling
        if pooling in ("first", "last"):
            return rows[..., 0 if pooling == "first" else -1, :].clone()
        if pooling == "max":
            return rows.amax(-2)
        return _at_least_float32(rows).mean(-2)


def _at_least_float32(rows: Tensor) -> Tensor:
    if rows.is_floating_point() and rows.element_size() >= 4:
        return rows
    return rows.float()
