"""The colours of concepts and of verdicts, wherever one is shown."""

import colorsys

# By the concept's number. Readers with a colour deficiency can tell these of Okabe and Ito apart.
CONCEPT_COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00")
# For the inputs that belong to no concept.
REST_COLOUR = "#888888"
# Only "several" is warm, since it is what a reader looks for.
VERDICT_COLOURS = {"several": "#c2410c", "one": "#2f6fb3", "diffuse": "#6f7782", "rare": "#8a6fb0"}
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
