"""A whole model in one streaming pass, and the result on disk.

``profile``, ``load_profile`` and ``Profile`` are public. The other names serve skdpmi itself.
"""

from ..extraction import BUILTIN_CORPUS, model_digest
from ._evidence import Evidence
from ._folder import REPORT, SCORES, check_target, foreign_file, is_our_page, sole_writer
from ._function import profile
from ._measurement import Batch, Findings, Finished, Measurement
from ._measurements import MEASUREMENTS
from ._measurements.context import MIN_COMPARED
from ._measurements.promoted import promotions_table
from ._parts import Part
from ._profile import Profile, evidence_of, load_profile
from ._storage import check_is_profile
from ._summary import CLEARLY_SEVERAL, summary_of

__all__ = [
    "BUILTIN_CORPUS",
    "CLEARLY_SEVERAL",
    "MEASUREMENTS",
    "MIN_COMPARED",
    "REPORT",
    "SCORES",
    "Batch",
    "Evidence",
    "Findings",
    "Finished",
    "Measurement",
    "Part",
    "Profile",
    "check_is_profile",
    "check_target",
    "evidence_of",
    "foreign_file",
    "is_our_page",
    "load_profile",
    "model_digest",
    "profile",
    "promotions_table",
    "sole_writer",
    "summary_of",
]
