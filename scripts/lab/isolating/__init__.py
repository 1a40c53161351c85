"""The parts of the `xpti` experiment."""
