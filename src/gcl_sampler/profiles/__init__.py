"""Hardware profilers' exports as one per-launch table, set beside traces or beside each other."""

from gcl_sampler.profiles.alignment import Alignment, align
from gcl_sampler.profiles.profile import Metric, Profile
from gcl_sampler.profiles.reader import is_profile, read_profile

__all__ = ["Alignment", "Metric", "Profile", "align", "is_profile", "read_profile"]
