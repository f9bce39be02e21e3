"""Checking derivations that people write, and answers that were saved.

`judging` gives each step its verdict, from a proof that `search` finds or a model that refutes the
step. `chains` sees that the proofs add up, and `readings` that a verdict stands whatever the author
may have meant. `saved` writes an answer as JSON, and checks it again.
"""
