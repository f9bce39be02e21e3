"""Immutable terms, expressions, graphs and proofs."""
