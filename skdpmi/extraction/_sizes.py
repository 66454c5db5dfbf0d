"""How many observations ``max_observations="auto"`` stands for, in a profile and in a frame."""

import math

from ._array import POSITIONS_PER_INPUT, GridReader
from ._core import Choice
from ._frames import bytes_per_observation

# The tokens of a profile: a thousand passages of 128, on which the concepts' constants are fitted.
PROFILE_TOKENS = 128_000
# The observations of a profile of images, of arrays or of pooled texts.
PROFILE_OTHERS = 20_000
# The images over which a profile spreads those observations, and in which it seeks concepts.
PROFILE_IMAGES = PROFILE_OTHERS // POSITIONS_PER_INPUT
# The most positions in a frame, however few its neurons: each also has a label and an origin.
FRAME_POSITIONS = 2**20
# The most that a frame takes together with the inputs that it carries: 2 GiB.
FRAME_BYTES = 2**31


def profile_limit(kind: str, pooling: str | None) -> int:
    """Return the most observations that a profile takes by default, of one kind of input.

    ``kind`` is "text", "image" or "array". ``pooling`` is None unless whole inputs are observed.
    """
    if kind == "text" and pooling is None:
        return PROFILE_TOKENS
    return PROFILE_OTHERS


def frame_limit(choice: Choice) -> int:
    """Return the most observations that an extractor takes by default, without pooling.

    That is a profile's sample, or as much of it as fits in ``FRAME_BYTES``. Of images it is a
    multiple of the grid's positions, unless not even one image fits.
    """
    n_fitting = max(1, FRAME_BYTES // bytes_per_observation(choice))
    if choice.runner.kind == "text":
        return min(PROFILE_TOKENS, n_fitting)
    n_positions = math.prod(GridReader(choice).grid())
    limit = min(PROFILE_IMAGES * n_positions, FRAME_POSITIONS, n_fitting)
    if limit < n_positions:
        return limit
    return limit - limit % n_positions
