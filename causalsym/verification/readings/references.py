"""The reading in which an assumption holds at one level, and not at every value of a symbol.

A reference symbol is one that an assumption may use for a single level, as `Y(a*) ⫫ A` may use a*;
see `syntax.derivations.doubts.references`. A step that rests on such an assumption is judged again
with levels in place of those symbols, and stays proved only if it is proved that way too.
"""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import count, islice, permutations, product

from causalsym.kernel.counterfactuals import above
from causalsym.language import types
from causalsym.language.expressions import free_symbols, substitute
from causalsym.language.node import Node
from causalsym.language.premises import Premises
from causalsym.language.statements import Comparison, Together
from causalsym.language.terms import Literal, Symbol, Value
from causalsym.render.prose import listed
from causalsym.render.text import to_text
from causalsym.syntax.derivations import Claim
from causalsym.verification.judgement import Judgement
from causalsym.verification.readings.reading import Rival, Step

MAX_CHOICES = 12
"""The most choices of levels for the reference symbols of one step. With more, it is unknown."""

References = Mapping[Node, Sequence[Symbol]]
"""The reference symbols of each assumption that has some."""


def reference_levels(step: Step, verdict: Judgement) -> Iterator[Rival]:
    """Yield the reading with levels for the reference symbols, if the verdict may depend on it.

    A refutation does not, since its model meets the assumptions under either reading.
    """
    references, premises = step.written.references, step.premises
    used = [] if verdict.status == "refuted" else [*references]
    if verdict.theorem:
        licences = verdict.theorem.licences.values()
        cited = {x for y in licences for x in (y.statements if isinstance(y, Together) else [y])}
        used = [stated for stated in used if stated in cited]
    if not used:
        return
    symbols = references[used[0]]
    names, variable = [symbol.name for symbol in symbols], symbols[-1].variable
    # A quantifier lists a whole word only with a mark.
    every = dict.fromkeys(name + "*" * (name[1:] != "" and name.isalpha()) for name in names)
    level = json.dumps(premises.levels.get(variable, [0])[0], ensure_ascii=False)
    note = (
        f"The assumption {to_text(used[0], graph=premises.graph)} has two readings, and the step "
        f"was not proved under both. If it holds for every value, end its line with  for all "
        f"{', '.join(every)}  to say so. If {listed(names)} "
        f"{'are fixed levels' if names[1:] else 'is one fixed level'}, write a level such as  "
        f"{variable}={level}  for {'each' if names[1:] else 'it'}, there and in the steps."
    )
    yield Rival(note, [*_at_levels(step)] if verdict.theorem else [])


def _at_levels(step: Step) -> Iterator[Step]:
    """Yield the step at each choice of levels for the reference symbols, unless there are many."""
    claim, premises, references = step.claim, step.premises, step.written.references
    choices = [*islice(_choices_of_levels(claim, premises, references), MAX_CHOICES + 1)]
    for values in choices if len(choices) <= MAX_CHOICES else ():
        if not all(_may_hold(pair, values, premises) for pair in premises.comparisons):
            continue
        pairs = [substitute(pair, values) for pair in premises.comparisons]
        assumptions = [
            substitute(stated, {symbol: values[symbol] for symbol in references.get(stated, ())})
            for stated in premises.assumptions
        ]
        fixed = replace(
            premises, assumptions=tuple(assumptions), comparisons=tuple(filter(free_symbols, pairs))
        )
        left, right = substitute(claim.left, values), substitute(claim.right, values)
        yield replace(step, claim=replace(claim, left=left, right=right), premises=fixed)


def _choices_of_levels(
    claim: Claim, premises: Premises, references: References
) -> Iterator[dict[Symbol, Value]]:
    """Yield each way to give the reference symbols levels, different ones within a variable.

    A symbol that a side condition compares with one of them gets a level too. A variable with no
    declared levels gets numbers that the text does not name.
    """
    symbols = dict.fromkeys(symbol for own in references.values() for symbol in own)
    for compared in map(free_symbols, premises.comparisons):
        symbols |= dict.fromkeys(compared if symbols.keys() & compared else ())
    typed, options = types.check(premises, claim.left, claim.right), []
    for name in dict.fromkeys(symbol.variable for symbol in symbols):
        own = [symbol for symbol in symbols if symbol.variable == name]
        taken = typed.known_levels(name)
        unused = [*islice((level for level in count(2) if level not in taken), len(own))]
        orders = permutations(premises.levels.get(name, unused), len(own))
        limit = MAX_CHOICES + 1 if name in premises.levels or premises.comparisons else 1
        options.append([[*zip(own, order, strict=True)] for order in islice(orders, limit)])
    for choice in product(*options):
        yield {symbol: Literal(level) for pairs in choice for symbol, level in pairs}


def _may_hold(pair: Comparison, values: Mapping[Symbol, Value], premises: Premises) -> bool:
    """Whether a side condition has a symbol without a value, or else is true at `values`."""
    left, relation, right = substitute(pair, values).fields
    if not (isinstance(left, Literal) and isinstance(right, Literal)):
        return True
    [symbol, *_] = free_symbols(pair)
    return left is not right if relation == "!=" else above(symbol.variable, left, right, premises)
