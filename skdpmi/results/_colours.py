"""The colour of each concept, by its number, wherever one is shown."""

# The palette of Okabe and Ito, which readers with a colour deficiency can tell apart.
CONCEPT_COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00")
REST_COLOUR = "#888888"


VERDICT_COLOURS = {"several": "#c2410c", "one": "#2f6fb3", "diffuse": "#6f7782", "rare": "#8a6fb0"}
