"""Making a question concrete for the search for two models.

An *instance* of a question has levels for its variables, and a level for each free symbol.
"""

import random
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import count, islice, product
from math import prod

from causalsym.countermodels.thresholds import shifted_level, thresholds
from causalsym.language.effects import expand
from causalsym.language.expressions import Term, free_symbols, terms_in
from causalsym.language.node import postorder
from causalsym.language.premises import Question
from causalsym.language.terms import Event, Level, Setting, Symbol, Variable
from causalsym.language.types import named_levels
from causalsym.models.sampling import rising_edges

MAX_ASSIGNMENTS = 32
"""The most assignments to the free symbols that are tried for one choice of levels."""

MAX_WIDENED = 6
"""The most variables that are tried, one at a time, with a level to spare."""

FEW_LEVELS = 8
"""How many levels of a variable its children tell apart, besides those that the query names."""

Ignored = frozenset[tuple[Term, Event]]
"""Events to leave out, each with its term."""


class Target:
    """A question with its effects expanded, and what the search needs to know about its query."""

    def __init__(self, question: Question) -> None:
        self.question = question
        self.query = expand(question.query, question.graph)
        self.terms: list[Term] = terms_in(self.query)
        self.free = list(free_symbols(question.query))
        self.asked = {variable.name: None for term in self.terms for variable in term.variables}
        """The variables whose values the query looks at."""
        self.held: dict[str, None] = {}
        """The variables that some world sets to a value."""
        self.named = {symbol.variable: None for symbol in self.free}
        """Every variable that the query mentions, in an event, a subscript or a symbol."""
        self.symbols: dict[str, dict[Symbol, None]] = {}
        for node in postorder(self.query):
            if isinstance(node, Variable):
                self.named[node.name] = None
            elif isinstance(node, Symbol):
                self.named[node.variable] = None
                self.symbols.setdefault(node.variable, {})[node] = None
            elif isinstance(node, Setting):
                self.named[node.variable] = None
                if not isinstance(node.value, Variable):
                    self.held[node.variable] = None
                elif node.value.name != node.variable:
                    self.held[node.variable] = self.asked[node.value.name] = None
        self.bound = {symbol for own in self.symbols.values() for symbol in own} - {*self.free}
        self.literals: dict[str, dict[Level, None]] = {}
        """For each variable, the levels that the query or the available tables call for."""
        for name, level, step in thresholds(self.query):
            self.literals.setdefault(name, {}).update(
                dict.fromkeys([level, shifted_level(level, step)])
            )
        tables = question.available
        for node in (question.query, *[table.frozen for table in tables or ()]):
            for name, level in named_levels(node):
                self.literals.setdefault(name, {})[level] = None
        self.experiments = None if tables is None else [frozenset(table.do) for table in tables]
        """The variables that each table intervenes on; None if every experiment is available."""

    def each_event(self) -> list[Ignored]:
        """Return, for each event of the query, the places where it occurs."""
        places: dict[Event, list[tuple[Term, Event]]] = {}
        for term in self.terms:
            for event in term.children():
                if isinstance(event, Event):
                    places.setdefault(event, []).append((term, event))
        return list(map(frozenset, places.values()))

    def levels(self, name: str, size: int = 2) -> Sequence[Level]:
        """Return the declared levels of `name`, or else its literals and others up to `size`."""
        if name in self.question.levels:
            return self.question.levels[name]
        literals = self.literals.get(name, {})
        has_words = any(isinstance(level, str) for level in literals)
        others = (("other" + "'" * n if has_words else n) for n in count())
        spare = islice((v for v in others if v not in literals), max(0, size - len(literals)))
        return (*spare, *literals) if has_words else tuple(sorted([*spare, *literals]))


@dataclass(frozen=True)
class Instance:
    """A question whose every variable has levels and whose every free symbol has a value."""

    target: Target
    sizes: Mapping[str, int]
    """The number of levels to give each variable; 2 for a variable that is left out."""
    values: Mapping[Symbol, Level]
    valued: frozenset[str]
    """The latent nodes that have values of their own. Other latents pass on what they read."""
    sums_out: bool
    """Whether to guess that an event or condition drops out if nothing reads its summed value."""
    outweighs: bool
    """Whether only a monotone cause's direct edge is monotone, and outweighs its other paths."""
    ignored: Ignored = frozenset()
    """The events that are guessed to cancel, by monotonicity or against other terms."""

    def levels(self, name: str) -> Sequence[Level]:
        return self.target.levels(name, self.sizes.get(name, 2))

    def distinct_levels(self, name: str) -> Sequence[Level]:
        """Return the levels that obstacles use. Base tables treat any other like the first."""
        if len(levels := self.levels(name)) <= FEW_LEVELS:
            return levels
        # The last level is kept because a monotone variable moves its weight there.
        ends = *levels[: FEW_LEVELS - 1], levels[-1]
        named = {*ends, *self.target.literals.get(name, ()), *self.values.values()}
        return [level for level in levels if level in named]

    def monotone_guesses(self) -> list[Ignored]:
        """Return the ways to leave out the events that monotonicity cancels; [] if it cancels none.

        Two responses of a binary, monotone variable have a joint distribution that their margins
        fix, so having both in one term is no obstacle.
        """
        tied = [
            (term, events)
            for cause, outcome in self.target.question.monotone
            for term in self.target.terms
            if len(self.levels(outcome)) == 2 and (events := _tied_events(term, cause, outcome))
        ]
        guesses = [frozenset([(term, events[end]) for term, events in tied]) for end in (-1, 0)]
        return list(dict.fromkeys(filter(None, guesses)))


def _tied_events(term: Term, cause: str, outcome: str) -> list[Event]:
    """Return the term's events on `outcome` whose world differs from another's just in `cause`.

    An event that agrees with a subscript is left out, as consistency needs it: X_<z>=x for Y_<x>.
    """
    worlds = [set(v.world.values.items()) for v in term.variables if v.name == outcome]
    settings = {v.world.values.get(outcome) for v in term.variables}
    return [
        event
        for event in term.children()
        if isinstance(event, Event) and event.variable.name == outcome
        if event.value not in settings
        if any(dict(event.variable.world.values.items() ^ w).keys() == {cause} for w in worlds)
    ]


def instance_families(target: Target, rng: random.Random) -> Iterator[list[Instance]]:
    """Yield lists of instances to try, those with the fewest levels first.

    The instances in one list differ only in the values of the free symbols.
    """
    question = target.question
    in_use = dict.fromkeys([*target.held, *target.asked])
    # Some obstacles need a third level, in a treatment or in a monotone variable.
    rising = question.graph.ordered({v for _, v in rising_edges(question.graph, question.monotone)})
    roomy = {
        name: 1 + max(2, len(target.literals.get(name, ())) + len(target.symbols.get(name, ())))
        for name in dict.fromkeys([*target.held, *target.asked, *rising])
        if name not in question.levels
    }
    narrow = [{name: max(3, len(target.levels(name)) + 1)} for name in roomy][:MAX_WIDENED]
    choices = [{}, *narrow, *[roomy] * (bool(roomy) and roomy not in narrow)]
    latents = frozenset(name for name in in_use if name in question.graph.hidden)
    guesses = (True, False) if target.bound else (False,)
    for outweighs, sizes in product((False, True) if question.monotone else (False,), choices):
        domains = [target.levels(s.variable, sizes.get(s.variable, 2)) for s in target.free]
        assignments = choices_of_values(target, domains, rng)
        for sums_out, valued in product(guesses, dict.fromkeys([latents, frozenset()])):
            yield [
                Instance(target, sizes, values, valued, sums_out, outweighs)
                for values in assignments
            ]


def choices_of_values(
    target: Target, domains: list[Sequence[Level]], rng: random.Random
) -> list[dict[Symbol, Level]]:
    """Return assignments to the query's free symbols from `domains`, the most promising first.

    The first has x at the highest level and x* at the next. Those with x = x* come last.
    """
    usual = []
    for symbol, domain in zip(target.free, domains, strict=True):
        literals = target.literals.get(symbol.variable, {})
        order = sorted(domain, key=lambda level: level not in literals)
        siblings = [s.name for s in target.free if s.variable == symbol.variable]
        siblings.sort(key=lambda name: (len(name), name))
        usual.append(order[-1 - siblings.index(symbol.name) % len(order)])
    if prod(map(len, domains)) <= MAX_ASSIGNMENTS:
        others = list(product(*domains))
    else:
        others = [tuple(map(rng.choice, domains)) for _ in range(MAX_ASSIGNMENTS)]
    names = [symbol.variable for symbol in target.free]
    others.sort(key=lambda levels: -len(set(zip(names, levels, strict=True))))
    chosen = dict.fromkeys([tuple(usual), *others])
    return [dict(zip(target.free, levels, strict=True)) for levels in chosen]
