"""Paravirtual ticket locks under overcommit."""

from ..experiment import combined
from ..locking import cost, linux, overcommit, pause, threshold

EXPERIMENT = combined("paravirtual ticket locks beside plain ones, in bundled guests and Linux", {
    "overcommit": overcommit.EXPERIMENT,
    "pause": pause.EXPERIMENT,
    "threshold": threshold.EXPERIMENT,
    "cost": cost.EXPERIMENT,
    "linux": linux.EXPERIMENT,
})
