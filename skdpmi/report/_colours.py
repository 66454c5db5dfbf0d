"""A colour for each concept of a neuron, on the page and in plots."""

import colorsys

from ..results import CONCEPT_COLOURS, REST_COLOUR

# Hues that follow each other at this share of a turn, the golden angle, stay furthest apart.
HUE_STEP = 0.381966
# The colours take turns at these lightnesses, which show on both white and black.
LIGHTNESSES = (0.38, 0.5, 0.62)
SATURATION = 0.55


def colour_of(concept: int) -> str:
    """Return the colour of the concept with this number as "#rrggbb". A negative one is the rest.

    The first concepts have ``CONCEPT_COLOURS``, and no later one repeats a colour.
    """
    if concept < 0:
        return REST_COLOUR
    if concept < len(CONCEPT_COLOURS):
        return CONCEPT_COLOURS[concept]
    lightness = LIGHTNESSES[concept % len(LIGHTNESSES)]
    red, green, blue = colorsys.hls_to_rgb(concept * HUE_STEP % 1, lightness, SATURATION)
    return f"#{round(255 * red):02x}{round(255 * green):02x}{round(255 * blue):02x}"
