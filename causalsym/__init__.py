"""Symbolic causal identification in which every answer carries its proof."""

from importlib import import_module
from typing import TYPE_CHECKING

from causalsym.errors import CausalsymError

# Each name is imported when first used, so that a verdict does not wait for numpy or sympy.
_HOMES = {
    "Answer": "api.answer",
    "Derivation": "api.derivation",
    "Estimand": "api.estimand",
    "Expression": "api.expression",
    "Graph": "api.graph",
    "Model": "api.model",
    "SymbolicModel": "api.equations",
    "Witness": "api.witness",
    "bounds": "bounding.bounds",
    "decompose": "estimation.estimate",
    "equal": "verification.verify",
    "estimate": "estimation.estimate",
    "holds": "api.queries",
    "identify": "api.queries",
    "parse": "api.expression",
    "verify": "verification.verify",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module 'causalsym' has no attribute {name!r}")
        globals()[name] = found = getattr(import_module(f"causalsym.{_HOMES[name]}"), name)
        return found


__all__ = ["CausalsymError"]
