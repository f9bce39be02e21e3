"""The immutable data that the other packages share: terms, graphs, premises and proofs."""
