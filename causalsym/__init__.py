"""Symbolic causal identification in which every answer carries its proof."""

from importlib import import_module
from typing import TYPE_CHECKING

from causalsym.errors import (
    CausalsymError,
    DataError,
    GraphError,
    LimitError,
    MissingExtraError,
    ModelError,
    ParseError,
    ProofError,
    QueryError,
)

if TYPE_CHECKING:
    from causalsym.api.answer import Answer
    from causalsym.api.checking import equal, verify
    from causalsym.api.data.bounds import Bounds, bounds
    from causalsym.api.data.estimate import decompose, estimate
    from causalsym.api.data.results import Estimate, MediationTable
    from causalsym.api.derivation import Derivation, DerivationStep
    from causalsym.api.estimand import Estimand, Influence
    from causalsym.api.expression import Expression
    from causalsym.api.formula_bounds import FormulaBounds, Inequality
    from causalsym.api.graph import Graph
    from causalsym.api.linear import LinearModel
    from causalsym.api.models.finite import Finding, Model
    from causalsym.api.models.queries import Decomposition
    from causalsym.api.models.symbolic import SymbolicModel
    from causalsym.api.queries import holds, identify, parse
    from causalsym.api.report import Report, Verdict
    from causalsym.api.verdicts import AdjustmentCheck, Implication, Instrument, Separation
    from causalsym.api.witness import Witness
    from causalsym.bounding.evidence import Contradiction
    from causalsym.display.forest import Forest
    from causalsym.drawing.picture import Picture
    from causalsym.estimation.estimate import NotIdentifiedError
    from causalsym.estimation.robust.overlap import Overlap
    from causalsym.estimation.samples import Sample
    from causalsym.explanation.pearl_conditions import Conditions
    from causalsym.explanation.remedies.remedy import Remedies, Remedy
    from causalsym.models.units import Unit
else:
    # Each name is imported when first used, so that a verdict does not wait for numpy or sympy.
    _HOMES = {
        "AdjustmentCheck": "api.verdicts",
        "Answer": "api.answer",
        "Bounds": "api.data.bounds",
        "Conditions": "explanation.pearl_conditions",
        "Contradiction": "bounding.evidence",
        "Decomposition": "api.models.queries",
        "Derivation": "api.derivation",
        "DerivationStep": "api.derivation",
        "Estimand": "api.estimand",
        "Estimate": "api.data.results",
        "Expression": "api.expression",
        "Finding": "api.models.finite",
        "Forest": "display.forest",
        "FormulaBounds": "api.formula_bounds",
        "Graph": "api.graph",
        "Implication": "api.verdicts",
        "Inequality": "api.formula_bounds",
        "Influence": "api.estimand",
        "Instrument": "api.verdicts",
        "LinearModel": "api.linear",
        "MediationTable": "api.data.results",
        "Model": "api.models.finite",
        "NotIdentifiedError": "estimation.estimate",
        "Overlap": "estimation.robust.overlap",
        "Picture": "drawing.picture",
        "Remedies": "explanation.remedies.remedy",
        "Remedy": "explanation.remedies.remedy",
        "Report": "api.report",
        "Sample": "estimation.samples",
        "Separation": "api.verdicts",
        "SymbolicModel": "api.models.symbolic",
        "Unit": "models.units",
        "Verdict": "api.report",
        "Witness": "api.witness",
        "bounds": "api.data.bounds",
        "decompose": "api.data.estimate",
        "equal": "api.checking",
        "estimate": "api.data.estimate",
        "holds": "api.queries",
        "identify": "api.queries",
        "parse": "api.queries",
        "verify": "api.checking",
    }

    def __getattr__(name: str) -> object:
        if name == "__version__":
            return import_module("importlib.metadata").version(__name__)
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        globals()[name] = found = getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
        return found

    def __dir__() -> list[str]:
        return __all__


__all__ = [
    "AdjustmentCheck",
    "Answer",
    "Bounds",
    "CausalsymError",
    "Conditions",
    "Contradiction",
    "DataError",
    "Decomposition",
    "Derivation",
    "DerivationStep",
    "Estimand",
    "Estimate",
    "Expression",
    "Finding",
    "Forest",
    "FormulaBounds",
    "Graph",
    "GraphError",
    "Implication",
    "Inequality",
    "Influence",
    "Instrument",
    "LimitError",
    "LinearModel",
    "MediationTable",
    "MissingExtraError",
    "Model",
    "ModelError",
    "NotIdentifiedError",
    "Overlap",
    "ParseError",
    "Picture",
    "ProofError",
    "QueryError",
    "Remedies",
    "Remedy",
    "Report",
    "Sample",
    "Separation",
    "SymbolicModel",
    "Unit",
    "Verdict",
    "Witness",
    "bounds",
    "decompose",
    "equal",
    "estimate",
    "holds",
    "identify",
    "parse",
    "verify",
]
