"""The trusted proof checker. It searches for nothing and trusts nothing that does.

A rule is a function `(left, right, premises)` that returns if the two sides are equal wherever both
have a value, in every model of the premises. It raises `Mismatch` when the sides do not have its
shape, and `ProofError` when they do but its side condition fails. `replay` holds the table of rules
and checks how steps join, `obligations` says where a line has a value, and `answers` says what
makes a proof an answer to a question.
"""
