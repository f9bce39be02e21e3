"""Checking derivations that people write, and answers that were saved.

`judging` gives each step its verdict, from a proof that `search` finds or a model that refutes the
step. `rechecking` checks the JSON that `saving` writes.
"""
