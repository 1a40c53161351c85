"""Paravirtual ticket locks under overcommit."""

from ..experiment import combined
from ..locking import cost, linux, overcommit, pause, published, threshold

EXPERIMENT = combined("paravirtual ticket locks beside plain ones, in bundled guests and Linux", {
    "published": published.EXPERIMENT,
    "overcommit": overcommit.EXPERIMENT,
    "pause": pause.EXPERIMENT,
    "threshold": threshold.EXPERIMENT,
    "cost": cost.EXPERIMENT,
    "linux": linux.EXPERIMENT,
})
