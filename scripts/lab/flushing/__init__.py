"""The parts of the `tlb` experiment."""
