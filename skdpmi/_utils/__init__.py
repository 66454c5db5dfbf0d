"""Plumbing that every package may use: validation, optional imports, compiling and safe files."""

from ._blocks import Columns, concatenate, map_blocks, row_blocks, threads
from ._checks import check_choice, check_integer, check_real, nearest_names
from ._compile import allocating, inlined, kernel, prefetch, short_kernel
from ._docstrings import documented
from ._files import (
    PARTIAL,
    atomic_write,
    check_writable,
    csv_bytes,
    first_bytes,
    readable_name,
    rounded,
    write_csv,
    write_npz,
)
from ._heap import release_freed_memory, reusing_freed_memory
from ._matrices import (
    INPUT,
    NEURON,
    Neurons,
    check_input_rows,
    check_neurons,
    dense,
    is_sparse,
    neuron_rows,
)
from ._optional import (
    device_bytes,
    is_tensor,
    like,
    memory_errors,
    namespace,
    require,
    to_numpy,
    torch_device,
)
from ._parameters import plain, recorded_parameters
from ._ranks import check_truth, correlation, spearman
from ._rows import NumberedRows, Pile
from ._typing import (
    Array,
    Device,
    DType,
    Json,
    Layers,
    Matrix,
    Model,
    Scorer,
    Seed,
    SiteRecord,
    Sparse,
)
from ._vectors import add_to, dot, normalise
