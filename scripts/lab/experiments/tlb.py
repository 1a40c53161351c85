"""Flushing a range page by page against flushing everything."""

from ..experiment import combined
from ..flushing import published, rules

EXPERIMENT = combined("range or full TLB flushes, in Linux and in a bundled guest", {
    "published": published.EXPERIMENT,
    "rules": rules.EXPERIMENT,
})
