"""Searches for exact finite models that settle a claim. `causalsym.models` checks what they find.

`refuting` seeks a counterexample to a step of a derivation, and `examples` a model that shows a
theorem is not vacuous. Both draw on `random_models`, which the other modules here serve. `pairs`
and `partial` seek two models that prove a query not identifiable.
"""
