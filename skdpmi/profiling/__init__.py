"""Make a profile of a whole model in one streaming pass.

``profile`` is public. The other names are what a measurement is made of.
"""

from ._function import profile
from ._measurements import MEASUREMENTS
from ._measurements._base import Batch, Findings, Finished, Measurement
from ._measurements._parts import Part
