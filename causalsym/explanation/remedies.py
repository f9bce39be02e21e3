"""Remedies: the changes that would turn a "no" into a "yes".

The engine confirms each remedy on the changed problem. Throughout, `near` ranks the variables by
their distance from the obstacle, which is the order in which changes are tried.
"""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import combinations, islice
from typing import Any

from causalsym.errors import LimitError, QueryError
from causalsym.explanation.further_tables import table_in_words
from causalsym.explanation.hints import MAX_TABLE_TO_CUT, Hints, as_binary, experiment_on
from causalsym.explanation.instruments import instrument_remedies, linear_remedies
from causalsym.explanation.linear import LinearOutcome
from causalsym.explanation.related_effects import nearby_questions
from causalsym.explanation.screening import Change, Screen
from causalsym.explanation.sentences import guessed_levels_text, names_with_verb
from causalsym.explanation.smallest_sets import smallest_sets
from causalsym.explanation.trials import BUDGET, Trials
from causalsym.identification.engine import solve
from causalsym.identification.outcome import (
    IDENTIFIED,
    NOT_IDENTIFIABLE,
    UNDEFINED,
    UNKNOWN,
    Outcome,
)
from causalsym.identification.stated import NO_MODEL
from causalsym.language.diagram import Diagram, Edge, reach, walk
from causalsym.language.effects import expand, outcome_of
from causalsym.language.expressions import Effect, terms_in
from causalsym.language.node import postorder
from causalsym.language.premises import Distribution, Question
from causalsym.language.terms import Expr, Variable
from causalsym.language.types import named_levels
from causalsym.render.prose import listed
from causalsym.render.text import name_text, to_text

Design = frozenset[str]
"""The variables that one experiment sets."""
MAX_DESIGNS = 16
"""How many experiments on parts of a set are tried, where no obstacle points to one."""


@dataclass(frozen=True, repr=False)
class Remedy:
    """One change to the data, graph, assumptions or query that makes the query identified."""

    kind: str
    """One of "table", "measure", "rule out", "measure and rule out", "experiment", "assume",
    "instrument" and "ask instead"."""
    sentence: str
    problem: Question
    """The problem with the remedy applied."""
    estimand: Expr
    variables: tuple[str, ...] = ()
    """The latents to measure, or the variables to intervene on or to take as binary; or an
    instrument, followed by its set."""
    edges: tuple[Edge, ...] = ()
    experiments: tuple[Distribution, ...] = ()
    table: Distribution | None = None
    side_conditions: tuple[str, ...] = ()
    """What the estimand needs of its symbols, such as `x > x*`."""

    @classmethod
    def of(
        cls, kind: str, sentence: str, outcome: Outcome, *details: Any, **named: Any
    ) -> "Remedy":
        """Make a remedy from the identified `outcome` of the changed problem."""
        assert outcome.estimand is not None
        needs = tuple(map(to_text, outcome.premises.comparisons))
        sentence += f" The formula then holds where {' and '.join(needs)}." if needs else ""
        remedy = cls(kind, sentence, outcome.question, outcome.estimand, *details, **named)
        return replace(remedy, side_conditions=needs)

    def __repr__(self) -> str:
        return self.sentence

    def to_data(self) -> dict[str, Any]:
        graph = self.problem.graph
        return {
            "kind": self.kind,
            "text": self.sentence,
            "variables": list(self.variables),
            "edges": [list(edge) for edge in self.edges],
            "experiments": [to_text(table, graph=graph) for table in self.experiments],
            **({"table": to_text(self.table, graph=graph)} if self.table else {}),
            "query": to_text(self.problem.query, graph=graph),
            "estimand": to_text(self.estimand, graph=graph),
            "conditions": list(self.side_conditions),
        }


class Remedies(list[Remedy]):
    """The list of remedies for one answer, with notes on the searches for them."""

    def __init__(self) -> None:
        self.complete = True
        """False if a limit cut some search short, so that a remedy or a smaller one may exist."""
        self.notes: list[str] = []
        """What cannot help, and which searches were cut short."""

    def to_data(self) -> dict[str, Any]:
        found = [remedy.to_data() for remedy in self]
        return {"found": found, "complete": self.complete, "notes": self.notes}

    def cut_short(self, note: str) -> None:
        """Record, with a `note` for the user, that a limit stopped some search."""
        self.complete = False
        self.notes.append(note)

    def __repr__(self) -> str:
        lines = [f"- {line}" for line in [*self, *self.notes]]
        return "\n".join(lines) or "No remedy is needed."


def find_remedies(outcome: Outcome, budget: int = BUDGET) -> Remedies:
    """Return the remedies for an outcome. There are none for a query that is identified."""
    remedies, problem = Remedies(), outcome.question
    if outcome.status == UNDEFINED:
        remedies.notes.append("The query is undefined, which no data can change.")
    elif outcome.reason == NO_MODEL:
        remedies.notes.append("Try fewer assumptions, until a model is found that meets them.")
    elif outcome.status != IDENTIFIED and isinstance(outcome, LinearOutcome):
        remedies.extend(Remedy.of(*change) for change in linear_remedies(outcome))
        remedies.cut_short(
            "In linear models, only single changes at the two models' edges are tried."
        )
    elif outcome.status != IDENTIFIED:
        near = _rank_by_distance(outcome)
        has_table = _add_table_remedies(outcome, near, remedies, budget)
        if problem.has_graph:
            _add_graph_remedies(outcome, near, remedies, budget)
        if not has_table:
            _add_experiment_remedies(outcome, near, remedies, budget)
        _add_assumption_remedy(outcome, remedies)
        for sentence, found, names in instrument_remedies(problem):
            remedies.extend([Remedy.of("instrument", sentence, found, names)] if found else [])
            remedies.notes += [] if found else [sentence]
        _add_related_effects(outcome, remedies, Trials(budget))
    return remedies


def _rank_by_distance(outcome: Outcome) -> dict[str, int]:
    """Rank the variables that can matter by their distance from the obstacle and the query.

    They are the ancestors of the query, the assumptions, the tables' conditions and the missingness
    indicators. The nearest has rank 0.
    """
    graph = outcome.question.graph
    roots = expand(outcome.question.query, graph), *outcome.question.assumptions
    asked = [node.name for root in roots for node in postorder(root) if isinstance(node, Variable)]
    tables = outcome.question.available or ()
    asked += [name for table in tables for name in (*table.given, *table.frozen.values)]
    asked += outcome.question.missing.values()
    above = reach(graph.parents, asked)
    seeds = [*(outcome.obstacle.variables if outcome.obstacle else ()), *asked]
    links = graph.spouses, graph.parents, graph.children
    nearest = walk(filter(above.__contains__, seeds), *links, within=above)
    return {name: place for place, name in enumerate(nearest)}


def _add_smallest_remedies(
    outcome: Outcome,
    start: Callable[[Trials], "_GraphChanges | _Experiments"],
    candidates: Sequence[Any],
    remedies: Remedies,
    budget: int,
    what: str,
    hopeless: str,
) -> None:
    """Add a remedy for each smallest set of `candidates` that suffices.

    `start` makes the search that judges sets by the engine. If no set can suffice, the note
    `hopeless` is added. `what` names the search in a note that it was cut short.
    """
    screen = Screen(outcome.question, candidates, budget)
    found, is_complete = _search_by_screen(
        outcome, screen, start(Trials(budget)), candidates
    ) or _search_by_engine(start(Trials(budget)), candidates)
    remedies.extend(found)
    if not is_complete:
        missed = "a smaller set may exist" if found else "a set may exist"
        remedies.cut_short(f"A limit cut short the search for {what}: {missed}.")
    elif not found:
        remedies.notes.append(hopeless)


def _search_by_screen(
    outcome: Outcome,
    screen: Screen,
    search: "_GraphChanges | _Experiments",
    candidates: Sequence[Any],
) -> tuple[list[Remedy], bool] | None:
    """Return the remedies that `screen` finds, and whether it is proved that none is smaller.

    The engine checks each set found, and each largest set that failed. Return None if it disagrees,
    as it may where terms cancel, or if the screen does not apply or finds nothing.
    """
    if not screen.applies:
        return None
    result = smallest_sets(candidates, screen.suffice, screen.core)
    if not (result.sets and result.sets[0]):
        return None

    def all_but(core: list[Any]) -> list[Any]:
        return [change for change in candidates if change not in core]

    try:
        found = list(filter(None, map(search.remedy, result.sets)))
        if len(found) < len(result.sets) or any(map(search.suffice, map(all_but, result.cores))):
            return None
    except LimitError:
        return None
    if any(failure.zero for failure in search.trials.failures.values()):
        return None
    if len(result.sets[0]) == 1 and outcome.status == NOT_IDENTIFIABLE:
        return found, result.finished
    if not (result.finished and search.trials.tried_all):
        return found, False
    decisive = {frozenset(all_but(core)) for core in result.decisive_cores()}
    return found, search.trials.failures_are_proved(decisive)


def _search_by_engine(
    search: "_GraphChanges | _Experiments", candidates: Sequence[Any]
) -> tuple[list[Remedy], bool]:
    """Return the remedies found by running the engine on each set, and whether none is smaller.

    With no remedies, True means that no set suffices.
    """
    result = smallest_sets(candidates, search.suffice)
    found = list(filter(None, map(search.remedy, result.sets)))
    is_confirmed = len(found) == len(result.sets)
    is_searched = result.finished and (
        search.trials.tried_all or [*map(len, result.sets)][:1] == [1]
    )
    return found, is_searched and is_confirmed and search.trials.failures_are_proved()


def _add_table_remedies(
    outcome: Outcome, near: Mapping[str, int], remedies: Remedies, budget: int
) -> bool:
    """Add the remedies that ask for one more table, and return whether there are any."""
    if (search := Hints.of(outcome).further_tables(Trials(budget))) is None:
        return False
    try:
        names, causes = search.candidates(), search.causes_of_markers()
        is_short_cut = len(names) > max(len(causes), MAX_TABLE_TO_CUT) and search.suffice(causes)
        result = smallest_sets(causes if is_short_cut else names, search.suffice)
    except LimitError:
        return False
    is_smallest = len(search.fewest) == 1
    if result.finished and not is_smallest:
        # A variable that the estimand lacks may link a smaller table to those at hand.
        wider = smallest_sets(search.candidates(near), search.suffice)
        if result.sets and len(search.fewest) < len(result.sets[0]):
            result.sets = [names for names in wider.sets if len(names) == len(search.fewest)]
        is_smallest = wider.finished and search.trials.failures_are_proved()
    for names in result.sets or filter(None, [search.fewest]):
        table = search.table(names)
        sentence, found = f"Obtain {table_in_words(table)}.", search.outcome(names)
        remedies.append(Remedy.of("table", sentence, found, table.variables, table=table))
    if search.fewest and not is_smallest:
        remedies.cut_short("A limit cut short the search for a table: a smaller set may exist.")
    return bool(search.fewest)


def _add_graph_remedies(
    outcome: Outcome, near: Mapping[str, int], remedies: Remedies, budget: int
) -> None:
    """Add the remedies that measure latents, rule out `<->` edges, or do both."""
    problem, graph = outcome.question, outcome.question.graph
    latents = [name for name in near if name in graph.hidden]
    arcs = [(a, b) for a, b in graph.bidirected if a in near and b in near]
    arcs.sort(key=lambda edge: max(near[name] for name in edge))

    def search(candidates: Sequence[Change], what: str, hopeless: str) -> None:
        start = partial(_GraphChanges, problem)
        _add_smallest_remedies(outcome, start, candidates, remedies, budget, what, hopeless)

    if latents:
        search(latents, "latents to measure", "Measuring every latent variable is not enough.")
    if arcs:
        search(arcs, "confounding to rule out", "Ruling out every <-> edge is not enough.")
    if latents and arcs and not remedies:
        search([*latents, *arcs], "both together", "Doing both is not enough.")


@dataclass
class _GraphChanges:
    """The search over changes to the graph: measuring a latent, or ruling out a `<->` edge."""

    problem: Question
    trials: Trials

    def suffice(self, changes: Sequence[Change]) -> bool:
        """Whether the `changes` (latents to measure, edges to remove) identify the query."""
        gone = frozenset(changes)
        if self.trials.seems_identified(gone, partial(self._changed_problem, gone)):
            return True
        if (outcome := self._solve_after(gone)).status != IDENTIFIED:
            self.trials.failures[gone] = outcome
        return outcome.status == IDENTIFIED

    def remedy(self, changes: Sequence[Change]) -> Remedy | None:
        """Return the remedy that makes `changes`; None unless the kernel accepts its formula."""
        graph, gone = self.problem.graph, frozenset(changes)
        measured = tuple([name for name in graph.latent if name in gone])
        edges = tuple([edge for edge in graph.bidirected if edge in gone])
        arcs = " and ".join(f"{name_text(a)} <-> {name_text(b)}" for a, b in edges)
        steps = {"measure": listed(measured), "rule out": arcs and f"the confounding {arcs}"}
        steps = {verb: what for verb, what in steps.items() if what}
        sentence = ", and ".join(map(" ".join, steps.items()))
        if (outcome := self._solve_after(gone)).status != IDENTIFIED:
            return None
        return Remedy.of(
            " and ".join(steps),
            f"{sentence[:1].upper()}{sentence[1:]}.",
            outcome,
            measured,
            edges,
        )

    def _solve_after(self, gone: frozenset[Change]) -> Outcome:
        """Return the verdict after the changes in `gone`, with no search for two models."""
        return self.trials.run(gone, partial(self._changed_problem, gone))

    def _changed_problem(self, gone: frozenset[Change]) -> Question:
        """Return the problem with the latents in `gone` measured, and the edges in it removed."""
        graph = self.problem.graph
        measured = tuple([name for name in graph.latent if name in gone])
        roles = {**graph.roles, "latent": [name for name in graph.latent if name not in gone]}
        arcs = [edge for edge in graph.bidirected if edge not in gone]
        tables = self.problem.available and tuple(
            Distribution(table.variables + measured, *table.fields[1:])
            for table in self.problem.available
        )
        changed = Diagram(graph.nodes, graph.directed, arcs, roles, graph.positions)
        return replace(self.problem, graph=changed, available=tables)


def _add_experiment_remedies(
    outcome: Outcome, near: Mapping[str, int], remedies: Remedies, budget: int
) -> None:
    """Add the remedies that run experiments, or a note on why there are none."""
    graph, best = outcome.question.graph, Hints.of(outcome).with_experiments
    if best.status == UNKNOWN:
        remedies.cut_short("It is unknown whether any experiment can identify it.")
    elif best.estimand is None:
        binary = Hints.of(best).if_binary
        unless = binary and f", unless {names_with_verb(binary)} binary"
        remedies.notes.append(f"No experiment can identify it{unless or ''}.")
    else:
        used = [frozenset(term.variables[0].world.values) for term in terms_in(best.estimand)]
        named = frozenset[str]().union(*used)
        # Setting a variable that nothing confounds shows no more than observing it.
        candidates = [
            name
            for name in near
            if name not in graph.hidden
            if name in named
            or graph.spouses[name]
            or graph.hidden.intersection(graph.parents[name])
        ]
        hopeless = "Some experiments would identify it, but no small set of them was found."
        start, what = partial(_Experiments, outcome, used), "experiments"
        _add_smallest_remedies(outcome, start, candidates, remedies, budget, what, hopeless)


@dataclass
class _Experiments:
    """The search for experiments that intervene on the fewest variables in all."""

    outcome: Outcome
    used: Sequence[Design]
    """The designs that the estimand uses when every experiment is available."""
    trials: Trials

    def suffice(self, names: Sequence[str]) -> bool:
        """Whether some experiments that set only variables in `names` identify the query."""
        return self._sufficient_designs(frozenset(names)) is not None

    def remedy(self, names: Sequence[str]) -> Remedy | None:
        """Return the remedy of the fewest experiments found on `names`; None if none suffice."""
        graph, designs = self.outcome.question.graph, self._sufficient_designs(frozenset(names))
        if designs is None:
            return None
        with suppress(LimitError):
            if len(designs) > 1 and self._solve_with([frozenset(names)]).status == IDENTIFIED:
                designs = [frozenset(names)]
            for design in designs if len(designs) > 1 else ():
                fewer = [other for other in designs if other != design]
                designs = fewer if self._solve_with(fewer).status == IDENTIFIED else designs
        steps = [
            f"an experiment that sets {listed(graph.ordered(design))}"
            if design
            else "an observational study"
            for design in designs
        ]
        outcome = self._solve_with(designs)
        whole = " for a sample of the whole population, with no gaps" * bool(
            outcome.question.markers
        )
        return Remedy.of(
            "experiment",
            f"Run {', and '.join(steps)}, recording every observed variable{whole}.",
            outcome,
            tuple(graph.ordered(names)),
            experiments=tuple(map(self._table, designs)),
        )

    def _sufficient_designs(self, settable: Design) -> list[Design] | None:
        """Return experiments on subsets of `settable` that identify the query; None if not found.

        Experiments are added one round at a time, each round aimed at the obstacle that remains.
        """
        designs: list[Design] = []
        while (outcome := self._solve_with(designs)).status != IDENTIFIED:
            wanted = []
            if (obstacle := outcome.stopped_at) and obstacle.kind in (
                "hedge",
                "missing experiment",
            ):
                # The experiment that does most for a district sets all that it can outside it.
                wanted = [settable.difference(obstacle.district)]
            is_aimed = bool(wanted)
            if set(wanted) <= set(designs):
                wanted = [design & settable for design in self.used]
            if set(wanted) <= set(designs) and not is_aimed:
                # A clash of worlds can hide a hedge, which setting other variables removes.
                names = self.outcome.question.graph.ordered(settable)
                parts = (part for n in range(len(names) + 1) for part in combinations(names, n))
                wanted = list(map(frozenset, islice(parts, MAX_DESIGNS)))
            if set(wanted) <= set(designs):
                self.trials.tried_all &= is_aimed or 2 ** len(settable) <= MAX_DESIGNS
                self.trials.failures[settable] = outcome
                return None
            designs = list(dict.fromkeys([*designs, *wanted]))
        return designs

    def _solve_with(self, designs: Sequence[Design]) -> Outcome:
        return (
            self.trials.run(tuple(designs), partial(self._problem_with, designs))
            if designs
            else self.outcome
        )

    def _problem_with(self, designs: Sequence[Design]) -> Question:
        """Return the question with a table added for each experiment in `designs`."""
        tables = [*(self.outcome.question.available or ()), *map(self._table, designs)]
        return replace(self.outcome.question, available=tuple(dict.fromkeys(tables)))

    def _table(self, design: Design) -> Distribution:
        return experiment_on(self.outcome.question.graph, design)


def _add_assumption_remedy(outcome: Outcome, remedies: Remedies) -> None:
    """Add the remedy of declaring variables binary; or, for PN, PS and PNS, monotone as well."""
    problem, query, claims = outcome.question, outcome.question.query, []
    if binary := Hints.of(outcome).if_binary:
        problem = as_binary(problem, binary)
    elif isinstance(query, Effect) and query.other_outcome is not None:
        x, y = pair = query.treatment, outcome_of(query)
        words = {name for name, level in named_levels(query) if isinstance(level, str)}
        unordered = words.difference(problem.levels).intersection(pair)
        if pair in problem.monotone or unordered or problem.graph.hidden.intersection(pair):
            return
        problem = replace(as_binary(problem, pair), monotone=(*problem.monotone, pair))
        claims.append(f"in no unit does {name_text(y)} fall as {name_text(x)} rises")
    else:
        return
    if (found := _solve_if_identified(problem)) is not None:
        names = tuple([name for name in problem.levels if name not in outcome.question.levels])
        claims = [f"{names_with_verb(names)} binary", *claims] if names else claims
        sentence = f"Declare, if it is true, that {', and that '.join(claims)}."
        sentence += guessed_levels_text(problem, names)
        remedies.append(Remedy.of("assume", sentence, found, names))


def _solve_if_identified(problem: Question) -> Outcome | None:
    """Return the outcome if `problem` is a valid question and is identified; otherwise None."""
    with suppress(QueryError):
        outcome = solve(problem, refute=False)
        return outcome if outcome.theorem else None
    return None


def _add_related_effects(outcome: Outcome, remedies: Remedies, trials: Trials) -> None:
    """Add an "ask instead" remedy for each kind of related effect that is identified."""
    problem, answered = outcome.question, set()
    try:
        for label, query in nearby_questions(problem, outcome.obstacle):
            if label not in answered:
                other = trials.run(query, partial(replace, problem, query=query))
                if other.estimand is not None:
                    answered.add(label)
                    sentence = f"Ask instead for {label}: {to_text(query, graph=problem.graph)}."
                    remedies.append(Remedy.of("ask instead", sentence, other))
    except LimitError:
        remedies.cut_short("A limit left some nearby questions untried.")
