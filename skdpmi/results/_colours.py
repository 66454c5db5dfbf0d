"""The colours of concepts and of verdicts, wherever one is shown."""

# By the concept's number. Readers with a colour deficiency can tell these of Okabe and Ito apart.
CONCEPT_COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00")
# For the inputs that belong to no concept.
REST_COLOUR = "#888888"
# Only "several" is warm, since it is what a reader looks for.
VERDICT_COLOURS = {"several": "#c2410c", "one": "#2f6fb3", "diffuse": "#6f7782", "rare": "#8a6fb0"}
