"""The parameters and the fit that all scores on the Dirichlet-process mixture share."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from sklearn.utils import check_random_state

from ..._utils import (
    Array,
    Columns,
    Device,
    Seed,
    check_choice,
    check_integer,
    check_real,
    dense,
    device_bytes,
    is_tensor,
    require,
    row_blocks,
    torch_device,
)
from ...mixture import Mixtures, Prior, Sketch, fit_converged, fit_paper
from .._base import Block, Result
from ._mixture_base import MAX_COMPONENTS, MixtureScorer


class Stopping(NamedTuple):
    """A fit stops after ``max_iter`` iterations, or when its bound gains less than ``tol``."""

    max_iter: int
    tol: float


# Each solver's defaults.
_STOPPING = {
    "converged": Stopping(max_iter=200, tol=0.01),
    "paper": Stopping(max_iter=150, tol=0.05),  # F.6
}
# What a block takes on a device for each of its values, while they are sorted and binned.
BYTES_PER_VALUE = 64
# What it takes for each of its neurons, during the search.
BYTES_PER_SEARCH = 2**18

DIRICHLET_PARAMETERS = """\
alpha : float, default=5.0
    Concentration of the Dirichlet process.
max_components : int, default=15
    The truncation, at most 100.
weight_threshold : float, default=0.05
    A component counts as active above this weight.
solver : {"converged", "paper"}, default="converged"
    ``"converged"`` searches for the best evidence bound over the number of components, on a
    sketch of the values without far outliers. ``"paper"`` is the published recipe, which stops
    early and splits a plain Gaussian into many components.
variance_prior : float, default=2.0
    Prior scatter of a component, on the standardised scale. Lower it to resolve narrow
    components from few observations.
mean_prior : float, default=0.0
    Prior mean of a component, on the standardised scale.
mean_precision_prior : float, default=0.01
    Weight of ``mean_prior``, in observations.
degrees_of_freedom_prior : float, default=2.0
    Weight of ``variance_prior``, in observations.
max_iterations : int, default=None
    Iterations for one fit: 200 Newton steps when converged, 150 updates for the paper.
tol : float, default=None
    A fit stops when its bound gains less: 0.01 when converged, 0.05 for the paper.
n_init : int, default=3
    Starts of the paper's solver.
jsd : {"quadrature", "monte_carlo"}, default="quadrature"
    How divergences are computed. ``"monte_carlo"`` is the paper's Algorithm 1.
n_jsd_samples : int, default=5000
    Draws for each Monte Carlo divergence.
random_state : int, RandomState or None, default=0
    For the paper's solver and Monte Carlo. Every neuron gets the same draws.
device : str or torch.device, default=None
    ``None`` or ``"cpu"`` fits with numba. Any other torch device, such as ``"cuda"``, fits
    all neurons in batches there."""


class DirichletScorer(MixtureScorer):
    """Fit the paper's Dirichlet-process mixture to each neuron. Subclasses score it."""

    def __init__(
        self,
        *,
        alpha: float = 5.0,
        max_components: int = 15,
        weight_threshold: float = 0.05,
        solver: str = "converged",
        variance_prior: float = 2.0,
        mean_prior: float = 0.0,
        mean_precision_prior: float = 0.01,
        degrees_of_freedom_prior: float = 2.0,
        max_iterations: int | None = None,
        tol: float | None = None,
        n_init: int = 3,
        jsd: str = "quadrature",
        n_jsd_samples: int = 5000,
        random_state: Seed = 0,
        device: Device = None,
        observations: str = "all",
        top_k: int | None = None,
        activity_threshold: float = 0.0,
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        """Store the parameters of a score on each neuron's Dirichlet-process mixture.

        ``alpha`` is the concentration, and the other priors are on the standardised scale. Of at
        most ``max_components``, those above ``weight_threshold`` count. ``solver`` is "converged"
        or "paper", which takes ``n_init`` starts. ``jsd`` says how Jensen-Shannon divergences are
        computed, and ``device`` where the fit runs. ``observations``, ``top_k`` and
        ``activity_threshold`` choose which of a neuron's values are scored. Each public subclass
        describes every parameter.
        """
        self.alpha = alpha
        self.max_components = max_components
        self.weight_threshold = weight_threshold
        self.solver = solver
        self.variance_prior = variance_prior
        self.mean_prior = mean_prior
        self.mean_precision_prior = mean_precision_prior
        self.degrees_of_freedom_prior = degrees_of_freedom_prior
        # Not max_iter, which promises an n_iter_ after fit; here fit runs no iteration.
        self.max_iterations = max_iterations
        self.tol = tol
        self.n_init = n_init
        self.jsd = jsd
        self.n_jsd_samples = n_jsd_samples
        self.random_state = random_state
        self.device = device
        self.observations = observations
        self.top_k = top_k
        self.activity_threshold = activity_threshold
        self.n_jobs = n_jobs
        self.verbose = verbose

    def _check_parameters(self) -> None:
        """Raise a ValueError for the first parameter that is not valid."""
        super()._check_parameters()
        for name in ("alpha", "variance_prior", "mean_precision_prior", "degrees_of_freedom_prior"):
            check_real(name, getattr(self, name), 0)
        check_real("mean_prior", self.mean_prior)
        check_integer("max_components", self.max_components, 1, MAX_COMPONENTS)
        check_choice("solver", self.solver, _STOPPING)
        check_integer("max_iterations", self.max_iterations, optional=True)
        if self.tol is not None:
            check_real("tol", self.tol, 0, closed=True)
        check_integer("n_init", self.n_init)
        check_choice("jsd", self.jsd, ("quadrature", "monte_carlo"))
        check_integer("n_jsd_samples", self.n_jsd_samples, 2)
        check_random_state(self.random_state)
        if self._uses_torch():
            torch_device(self.device, "float64")

    def _uses_torch(self) -> bool:
        """Return whether the fit runs on a torch device, and not in numba."""
        return self.device is not None and str(self.device) != "cpu"

    def _blocks(self, shape: tuple[int, ...]) -> list[slice]:
        """Return slices of the rows of a matrix of ``shape``; on a device, as large as fit."""
        if not self._uses_torch():
            return super()._blocks(shape)
        room = device_bytes(self.device)
        max_values = room // BYTES_PER_VALUE
        if self.solver == "paper":  # it holds each value's share in every component
            max_values //= self.max_components
        max_neurons = max(1, room // BYTES_PER_SEARCH)
        return row_blocks(shape, n_jobs=1, max_values=max_values, max_neurons=max_neurons)

    def _n_workers(self) -> int | None:
        """Return the number of blocks to work on at once, as joblib counts it."""
        if self._uses_torch():
            # One thread feeds a device. Several would also race to load torch's linear algebra.
            return 1
        return self.n_jobs

    def _gather(
        self,
        function: Callable[[Block], Result],
        take: Callable[[slice], Block],
        shape: tuple[int, ...],
    ) -> list[Result]:
        """Return ``function(take(rows))`` for each block of rows, all with the same random draws.

        ``function`` is a method of this scorer, and ``shape`` is that of the whole matrix. ``take``
        gives the block for a slice of its rows, and the results are in the order of the blocks.
        """
        if isinstance(self.random_state, int | np.integer):
            return super()._gather(function, take, shape)
        # A generator would move on from block to block. So draw one seed for the call, and run the
        # same method of a copy that has it.
        parameters = self.get_params()
        parameters["random_state"] = check_random_state(self.random_state).randint(2**31)
        seeded = type(self)(**parameters)
        seeded_function = getattr(seeded, function.__name__)
        return seeded._gather(seeded_function, take, shape)

    def _prior(self) -> Prior:
        """Return the prior that the parameters give."""
        # All are floats, or numba would compile the kernels again for each mix of types.
        return Prior(
            alpha=float(self.alpha),
            mean=float(self.mean_prior),
            mean_precision=float(self.mean_precision_prior),
            degrees_of_freedom=float(self.degrees_of_freedom_prior),
            variance=float(self.variance_prior),
        )

    def _stopping(self) -> Stopping:
        """Return when a fit stops: by the parameters, or else by the solver's defaults."""
        max_iter, tol = _STOPPING[self.solver]
        if self.max_iterations is not None:
            max_iter = int(self.max_iterations)
        if self.tol is not None:
            tol = float(self.tol)
        return Stopping(max_iter, tol)

    def _to_engine(self, values: Array) -> Array:
        """Return ``values`` as a dense array for numba, or as a float64 tensor on the device."""
        if not self._uses_torch():
            return dense(values)
        torch = require("torch")
        tensor = values if is_tensor(values) else torch.tensor(dense(values))
        return tensor.to(self.device, torch.float64)

    def _fit_mixtures(self, values: Array) -> Mixtures:
        """Return the solver's mixture for each row of ``values``, (n_neurons, n_observations)."""
        values = self._to_engine(values)
        if self.solver == "converged":
            return self._fit_sketch(Sketch.of(values, threshold=self.activity_threshold))

        if not self._uses_torch():
            values = values.astype(np.float64, order="C")
        draws = check_random_state(self.random_state).rand(self.n_init, self.max_components)
        max_iter, tol = self._stopping()
        return fit_paper(values, self._prior(), draws, max_iter=max_iter, tol=tol)

    def _fit_sketch(self, sketch: Sketch) -> Mixtures:
        """Return the converged solver's mixture for each neuron of ``sketch``."""
        max_iter, tol = self._stopping()
        return fit_converged(
            sketch,
            self._prior(),
            max_components=int(self.max_components),
            max_iter=max_iter,
            tol=tol,
        )

    def _separation(self, mixtures: Mixtures, active: np.ndarray) -> np.ndarray:
        """Return the mean divergence between ``active`` components by ``jsd``, as (n_neurons,).

        ``active`` is a mask, (n_neurons, max_components), of the components that count.
        """
        if self.jsd == "quadrature":
            return mixtures.separation(active)
        draws = check_random_state(self.random_state).standard_normal(self.n_jsd_samples)
        return mixtures.separation(active, draws)

    def _describe_sketch_block(self, stored: Sketch) -> Columns:
        """Return the columns of ``_describe_block``, for neurons of which only a sketch is kept.

        Each neuron of ``stored`` has a ``score``, ``separation``, ``converged``,
        ``n_observations``, ``n_active`` and ``constant``, and a row of its components' ``weight``,
        ``mean``, ``deviation`` and ``active``.
        """
        on_host = stored.in_float64()
        sketch = Sketch(
            points=self._to_engine(on_host.points),
            weights=self._to_engine(on_host.weights),
            threshold=stored.threshold,
        )
        active = sketch.active()
        scored = sketch if self.observations == "all" else active
        columns = self._summarize(self._fit_sketch(scored))
        columns["n_observations"] = sketch.counts()
        columns["n_active"] = active.counts()
        columns["constant"] = on_host.points[:, 0] == on_host.points[:, -1]
        return columns
