"""Fit many one-dimensional mixtures at once. Internal: the scorers are the public interface.

A ``Sketch`` reduces each neuron to a few weighted points. A ``fit_...`` function standardises the
points, hands them to an engine, and returns ``Mixtures``. The engines are ``_kernels``, which is
numba and takes one neuron at a time, and ``_torch``, which takes them all at once on a device.
"""

from ._classical import fit_bic, fit_kmeans
from ._dirichlet import fit_converged, fit_paper, split_gain
from ._mixtures import Mixtures
from ._model import Prior
from ._sketch import Sketch
from ._standardize import standardize_values
