"""A finished profile: its tables, search, summary and comparison, and its folder.

``Profile`` and ``load_profile`` are public. The other names serve skdpmi itself.
"""

from ._catalogue import Catalogue
from ._colours import CONCEPT_COLOURS, REST_COLOUR, VERDICT_COLOURS
from ._evidence import Evidence
from ._finding import DOUBT, LEAST_LIKENESS, MAX_TERMS, Found, by_likeness, find
from ._folder._layout import CHECKPOINT, MANIFEST, REPORT, SCORES
from ._folder._ownership import (
    check_space,
    check_target,
    foreign_file,
    is_our_page,
    sole_writer,
)
from ._folder._storage import check_is_profile
from ._folder._storage import write as write_contents
from ._notes import FLAG_MEANINGS, ProfileNote, notes_of
from ._profile import Profile, catalogue_of, evidence_of, is_saved_in, load_profile
from ._stored._concepts import CLEAR, ConceptExamples
from ._stored._contents import Contents, Manifest
from ._stored._encoders import Signature, same_encoder
from ._stored._excerpts import (
    MARK,
    of_one_type,
)
from ._stored._mixtures import (
    HALVES,
    WHOLE,
    fit_mixtures,
    stored_sketches,
)
from ._stored._promotions import promotions_table
from ._stored._run import Run
from ._stored._sites import Site, rows_of
from ._summary import CLEARLY_SEVERAL, DEVIATIONS, summary_of
