"""Checking that two models prove a query not identifiable.

If two positive models of one graph give the same data and different values of the query, then no
formula can get the query from those data. Nothing here knows how a pair was found.
"""

from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from fractions import Fraction

from causalsym.errors import LimitError, ProofError, QueryError
from causalsym.kernel.obligations import Obligations
from causalsym.language.expressions import Operation, free_symbols, parts_of
from causalsym.language.premises import Question
from causalsym.language.terms import (
    Level,
    Symbol,
)
from causalsym.language.types import Types, check
from causalsym.models.agreement import check_agreement, check_positive
from causalsym.models.elimination import exact_budget
from causalsym.models.evaluation import evaluate
from causalsym.models.finite import FiniteModel, Mechanism
from causalsym.models.premises import check_model, check_monotone, meets_side_conditions
from causalsym.models.sampling import unused_name


@dataclass(frozen=True)
class Pair:
    """Two models that the data cannot tell apart, and the query's value in each."""

    first: FiniteModel
    second: FiniteModel
    values: Mapping[Symbol, Level]
    """A level for each free symbol of the query."""
    results: tuple[Fraction, Fraction]


def check_pair(question: Question, pair: Pair) -> None:
    """Check that the pair proves the query not identifiable.

    Raises a `ProofError` that names what fails, or a `LimitError` if the models are too large to
    tell.
    """
    types = check(question, question.query)
    # Latents usually need no positivity, since models that have it come arbitrarily close to the
    # pair. But those models may break an assumption that the pair meets, or flip a comparison in
    # the query; and a max can single out a latent that has one level.
    has_operation = any(isinstance(part, Operation) for part in parts_of(question.query))
    is_fragile = question.assumptions or has_operation
    models = {"the first model": pair.first, "the second model": pair.second}
    for (label, model), stated in zip(models.items(), pair.results, strict=True):
        if not model.fits(question.graph):
            raise ProofError(f"{label} does not fit the graph")
        if not is_fragile:
            check_model(model, question, types, label, question.graph.latent)
        if is_fragile or not _survives_added_noise(question, model, pair.values, types):
            whole = _with_endogenous(model, question.graph.latent)
            check_model(whole, replace(question, exempt=()), types, label)
        if (result := _query_value(question, model, pair.values, label)) != stated:
            raise ProofError(f"the query is {result} in {label}, not {stated}")
        if not meets_side_conditions(model, question, dict(pair.values)):
            raise ProofError("the values of the symbols break a side condition")
    if pair.results[0] == pair.results[1]:
        raise ProofError(f"the query is {pair.results[0]} in both models")
    for name in question.graph.observed:
        if set(pair.first.levels(name)) != set(pair.second.levels(name)):
            raise ProofError(f"{name} has different levels in the two models")
    check_agreement(pair.first, pair.second, question.graph, question.available)


def _survives_added_noise(
    question: Question, model: FiniteModel, values: Mapping[Symbol, Level], types: Types
) -> bool:
    """Whether the model stays monotone, and the query defined, with noise added to all variables.

    The noise gives the latents positivity. It also creates new units, in which an effect may be
    negative or a condition that was impossible may hold. False if the check is too costly.
    """
    latent = question.graph.latent
    is_doubtful = latent and Obligations(question, types).of(question.query)
    if not (is_doubtful or (latent and question.monotone)):
        return True
    whole = _with_endogenous(model, latent)
    with suppress(ProofError, LimitError):
        check_positive(whole, whole.diagram(), "the model")
        return True  # It needs no noise.
    with suppress(ProofError, LimitError):
        noisy = _with_added_noise(whole)
        for cause, outcome in question.monotone:
            check_monotone(noisy, question, cause, outcome, "the model")
        if is_doubtful:
            _query_value(question, noisy, values, "the model")
        return True
    return False


def _with_added_noise(model: FiniteModel) -> FiniteModel:
    """Return the model in which each variable sometimes ignores its inputs and takes any level."""
    variables, noise = {}, dict(model.exogenous)
    exact_budget().spend(sum([len(m.table) * len(m.levels) for m in model.variables.values()]))
    for name, own in model.variables.items():
        die, sides = unused_name(f"{name}_die", model.mechanisms, noise), len(own.levels) + 1
        noise[die] = (Fraction(1, sides),) * sides
        table = [entry for cell in own.table for entry in (cell, *own.levels)]
        variables[name] = Mechanism(own.levels, (*own.inputs, die), table)
    return FiniteModel(noise, variables)


def _with_endogenous(model: FiniteModel, names: Collection[str]) -> FiniteModel:
    """Return the same model with any exogenous variables in `names` made endogenous.

    Premises such as positivity are checked only for endogenous variables.
    """
    noise = {name: chances for name, chances in model.exogenous.items() if name not in names}
    moved = {name: model.mechanisms[name] for name in model.exogenous if name in names}
    return FiniteModel(noise, moved | model.variables).with_parameters(model.parameters)


def _query_value(
    question: Question, model: FiniteModel, values: Mapping[Symbol, Level], label: str
) -> Fraction:
    """Return the query's value in the model, or raise `ProofError` if it has none."""
    try:
        for symbol in free_symbols(question.query):
            if symbol not in values:
                raise ProofError(f"the pair gives {symbol.name} no value")
            model.require(symbol.variable, values[symbol])
        return evaluate(model, question.query, values, question.graph)
    except QueryError as error:
        raise ProofError(f"the query has no value in {label}: {error}") from None
