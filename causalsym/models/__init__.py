"""Finite structural causal models in exact arithmetic.

`finite` defines the models, and `evaluation` gives an expression its value in one. `premises` and
`pairs` check the models that are offered as evidence. Nothing here searches for a model.
"""
