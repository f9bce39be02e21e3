"""Replays derivations. It searches for nothing and trusts nothing that does.

A rule is a function `(left, right, premises)` that returns if the two sides are equal for all
values of their symbols, in every model of the premises. It raises `Mismatch` when the sides do
not have its shape, and `ProofError` when they do but its side condition fails. `replay` holds
the table of rules and checks how steps join.
"""
