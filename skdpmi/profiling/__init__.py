"""A whole model in one streaming pass, and the result on disk."""

from ._profile import Profile, load_profile
from ._run import profile

__all__ = ["Profile", "load_profile", "profile"]
