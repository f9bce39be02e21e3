"""A verdict in sentences: what it assumes, and what keeps a query from being identified."""

from collections.abc import Iterator, Sequence
from functools import singledispatch

from causalsym.explanation.further_tables import table_in_words
from causalsym.explanation.hints import Hints
from causalsym.formats.writing import to_inline, to_inline_in_order
from causalsym.graphs.size import is_large
from causalsym.identification.obstacles import (
    LEFT_OPEN,
    PARTIAL_TABLE_KINDS,
    Obstacle,
    selection_and_population_nodes,
)
from causalsym.identification.outcome import Outcome
from causalsym.kernel.docalculus import as_sets
from causalsym.kernel.obligations import Obligations
from causalsym.kernel.replay import Theorem
from causalsym.language import expressions as e
from causalsym.language.diagram import Diagram
from causalsym.language.effects import expand
from causalsym.language.node import Node
from causalsym.language.one_world import as_probability, without
from causalsym.language.premises import Distribution, Premises, Question
from causalsym.language.proofs import steps_in
from causalsym.language.statements import Assumption, Independence
from causalsym.language.terms import Expr, Setting, Symbol, Value
from causalsym.language.types import named_levels
from causalsym.render.proof_lines import distinct_licences
from causalsym.render.proofs import premise_lines
from causalsym.render.prose import listed
from causalsym.render.text import level_text, name_text, to_text
from causalsym.rewriting.closing import Argument, Closer
from causalsym.rewriting.factoring import agree

MAX_PATH_SHOWN = 12


GRAPH = "The graph is right: it lacks no direct effect and no hidden common cause."
CONSISTENCY = "Consistency: setting a variable to the value that it has anyway changes nothing."
POSITIVITY = "Positivity: every combination of values has some chance in each table."
ACROSS_WORLDS = (
    "Independence across worlds: variables with no hidden common cause have independent "
    "noise, also under different interventions. No experiment can test this."
)
NOT_KNOWN = "Whether an experiment could help is not known."
NO_EXPERIMENT = "No experiment can help."


def header_of(premises: Premises, *lines: Node) -> list[str]:
    """Return the header lines of a derivation file: `premises`, and the parameters in `lines`."""
    # In a large graph `verify` derives the lines again, and the graph's order decides theirs.
    write = to_inline_in_order if is_large(premises) else to_inline
    return premise_lines(premises, write(premises.graph) if premises.graph else None, lines)


@singledispatch
def assumptions(outcome: Outcome) -> list[str]:
    """Return one sentence for each assumption on which the outcome rests."""
    question = outcome.question
    found = [GRAPH if question.has_graph else CONSISTENCY, _positivity(question.exempt)]
    found += [ACROSS_WORLDS] * _uses_independence_across_worlds(outcome)
    found += [stated_sentence(node, question.graph) for node in stated_assumptions_used(outcome)]
    found += table_assumption_sentences(question)
    indicators = set(question.missing.values())
    for name, levels in without(question.levels, indicators).items():
        found.append(f"{name_text(name)} has only the levels {', '.join(map(level_text, levels))}.")
    for cause, effect in question.monotone:
        found.append(
            f"Monotonicity: in no unit does {name_text(effect)} fall as {name_text(cause)} rises."
        )
    return found


def _positivity(exempt: Sequence[str]) -> str:
    """Return the sentence on positivity, which does not cover the variables `exempt`."""
    names = listed(map(name_text, exempt))
    return (
        f"{POSITIVITY[:-1]}, but for {names}, whose values the assumptions restrict."
        if exempt
        else POSITIVITY
    )


def stated_sentence(stated: Assumption, graph: Diagram) -> str:
    return f"Assumed: {to_text(stated, graph=graph)}."


def stated_assumptions_used(outcome: Outcome) -> list[Assumption]:
    """Return the stated assumptions that the outcome's proof uses; with no proof, all of them."""
    stated, theorem = outcome.question.assumptions, outcome.theorem or outcome.zero
    used = distinct_licences(theorem.licences.values()) if theorem and stated else stated
    # A rule of the do-calculus gives its separation in an order of its own.
    keys = {as_sets(node) if isinstance(node, Independence) else node for node in used}
    return [s for s in stated if (as_sets(s) if isinstance(s, Independence) else s) in keys]


def table_assumption_sentences(question: Question) -> Iterator[str]:
    """Yield sentences on what the selection, population and missingness nodes are taken to mean."""
    selection, populations = selection_and_population_nodes(question)
    for name in map(name_text, selection):
        yield f"Selection: a table that is not given {name} describes the whole population."
    for name in populations:
        children = listed(map(name_text, question.graph.children[name]))
        how = f"differ only in how they give rise to {children}" if children else "are alike"
        yield f"The populations that {name_text(name)} tells apart {how}."
    for indicator in dict.fromkeys(question.missing.values()):
        names = [name_text(name) for name, own in question.missing.items() if own == indicator]
        yield (
            f"{names_with_verb(names)} recorded where {name_text(indicator)} is 1, "
            "and missing where it is 0."
        )


@singledispatch
def remarks(outcome: Outcome) -> list[str]:
    """Return sentences on where the estimand holds, and on symbols that it does not depend on."""
    found = [f"It holds where {to_text(pair)}." for pair in outcome.premises.comparisons]
    if outcome.theorem and (needed := list(obligations_text(outcome.theorem))):
        verb = "are" if needed[1:] else "is"
        is_own = outcome.question.query in outcome.theorem.doubtful
        subject = "The query has a value" if is_own else "It holds"
        found.append(f"{subject} where {' and '.join(needed)} {verb} not 0.")
    if outcome.arbitrary:
        names = ", ".join(map(to_text, outcome.arbitrary))
        found.append(f"Its value does not depend on {names}: any choice gives the same number.")
    return found


def obligations_text(theorem: Theorem) -> Iterator[str]:
    """Yield, as text, each quantity that must not be 0 for the theorem's sides to have a value.

    Quantities that positivity already keeps from 0 are left out.
    """
    obligations = Obligations(theorem.premises)
    open_ones = (needed for end in theorem.doubtful for needed in obligations.of(end))
    for nonzero in dict.fromkeys(needed.nonzero for needed in open_ones):
        yield to_text(nonzero, graph=theorem.premises.graph)


def explanation(outcome: Outcome) -> list[str]:
    """Return sentences on why a query is not identifiable, and on what might help."""
    assert outcome.obstacle is not None
    hints = Hints.of(outcome)
    found = [*describe(outcome.obstacle), *_hint_on_further_data(hints, outcome.obstacle)]
    return [*found, *if_binary_sentences(hints, hints.if_binary)]


def _hint_on_further_data(hints: Hints, obstacle: Obstacle) -> list[str]:
    """Return sentences on whether one more table or an experiment would help."""
    if hints.table:
        return table_sentences(hints, hints.table)
    if hints.experiments_help is None:
        return [NOT_KNOWN]
    if hints.experiments_help:
        return experiment_sentences(hints, hints.experiment)
    if obstacle.kind in ("latent variable", "hidden mediator"):
        return [unmeasured_sentence(obstacle)]
    if not hints.if_binary and (names := Hints.of(hints.with_experiments).if_binary):
        return [unless_binary_sentence(names)]
    return [NO_EXPERIMENT]


def _with_side_conditions(sentence: str, answer: Outcome | None) -> list[str]:
    """Return a hint's `sentence`, then one on any side conditions that `answer` adds.

    `answer` is the "yes" that the hint promises. If it is None, the list is empty.
    """
    if answer is None:
        return []
    added = [
        pair for pair in answer.premises.comparisons if pair not in answer.question.comparisons
    ]
    needs = " and ".join(map(to_text, added))
    return [sentence, f"The formula then holds where {needs}."] if needs else [sentence]


def experiment_sentences(hints: Hints, design: Sequence[str] | None) -> list[str]:
    """Return the hint that an experiment on `design` could help. None means several experiments."""
    if design is None:
        return _with_side_conditions("Experiments could help.", hints.with_experiments)
    study = f"An experiment that sets {listed(design)}" if design else "An observational study"
    return _with_side_conditions(f"{study} could help.", hints.answer_with_study(design))


def table_sentences(hints: Hints, table: Distribution) -> list[str]:
    """Return the hint that `table` would identify the query; empty if it would not."""
    return _with_side_conditions(
        f"It would be identified with {table_in_words(table)}.", hints.answer_with(table)
    )


def unmeasured_sentence(obstacle: Obstacle) -> str:
    return f"No experiment can help while {listed(obstacle.variables)} goes unmeasured."


def unless_binary_sentence(names: Sequence[str]) -> str:
    return f"No experiment can help, unless {names_with_verb(names)} binary."


def if_binary_sentences(hints: Hints, names: Sequence[str]) -> list[str]:
    """Return the hint that binary `names` would identify the query; empty if they would not."""
    if not names:
        return []
    sentence = f"It would be identified if {listed(names)} were binary: declare the levels."
    answer = hints.answer_if_binary(names)
    return (
        _with_side_conditions(sentence + guessed_levels_text(answer.question, names), answer)
        if answer
        else []
    )


def guessed_levels_text(question: Question, names: Sequence[str]) -> str:
    """Return sentences that state the two levels guessed for `names`, where they may surprise.

    The text is empty if the levels are 0 and 1, are both named by the query, or cannot matter.
    """
    parts = list(e.parts_of(expand(question.query, question.graph)))
    ordered = {name for pair in question.monotone for name in pair}
    ordered |= {part.of.name for part in parts if isinstance(part, e.Expectation)}
    ordered |= {part.variable for part in parts if isinstance(part, Symbol)}
    named, found = set(named_levels(question.query)), ""
    for name in filter(ordered.__contains__, names):
        levels = question.levels.get(name, (0, 1))
        if levels != (0, 1) and not named.issuperset((name, level) for level in levels):
            shown = " and ".join(map(level_text, levels))
            found += f" This takes the levels of {name_text(name)} to be {shown}."
    return found


def names_with_verb(names: Sequence[str]) -> str:
    """Return the names with their verb: "X is", or "X and Y are"."""
    return f"{listed(names)} {'are' if len(names) > 1 else 'is'}"


def _setting_phrase(name: str, value: Value | None) -> str:
    """Return a phrase such as "under x*". A `value` of None is the variable's natural value."""
    if value is None:
        return f"under the natural value of {name_text(name)}"
    return f"under {to_text(Setting(name, value))}"


def _path_phrase(path: Sequence[str], value: Value | None) -> str:
    """Return a phrase such as "X -> Z -> Y under x", with the middle of a long path left out."""
    names = [name_text(name) for name in path]
    if len(names) > MAX_PATH_SHOWN:
        names[MAX_PATH_SHOWN // 2 : -MAX_PATH_SHOWN // 2] = ["..."]
    return f"{' -> '.join(names)} {_setting_phrase(path[0], value)}"


def _describe_tables(obstacle: Obstacle) -> list[str]:
    """Return the sentences for an obstacle that comes from partial tables."""
    names = listed(map(name_text, obstacle.variables))
    lead = {
        "selection": f"Selection on {names} blocks it.",
        "population difference": f"The populations differ in a way that blocks it, at {names}.",
        "missing values": f"Values are missing in a way that blocks it, at {names}.",
        "missing table": "The tables leave out something that it needs.",
    }[obstacle.kind]
    edges = [" -> ".join(map(name_text, edge)) for edge in obstacle.paths]
    edges += [" <-> ".join(map(name_text, edge)) for edge in obstacle.arcs]
    changed = [name_text(name) for name in obstacle.district]
    alike = f"two models can differ in the mechanism{'s' * (len(changed) > 1)} of {listed(changed)}"
    if edges:
        return [lead, f"With {listed(edges)} alone, {alike} and still give the same tables."]
    return [lead, f"Even with no edges, {alike} and still give the same tables."]


def describe(obstacle: Obstacle) -> list[str]:
    """Return the sentences that describe an obstacle."""
    if obstacle.kind in PARTIAL_TABLE_KINDS:
        return _describe_tables(obstacle)
    if obstacle.kind == LEFT_OPEN:
        return [
            "The assumptions are too weak: two models meet them all and give the same data, yet "
            "differ on the query."
        ]
    names, many = listed(obstacle.variables), len(obstacle.variables) > 1
    first, last = name_text(obstacle.variables[0]), name_text(obstacle.variables[-1])
    routes = list(zip(obstacle.paths, obstacle.values, strict=False))
    paths = ", and along ".join(_path_phrase(path, value) for path, value in routes)
    match obstacle.kind:
        case "hedge":
            held = f"with {listed(obstacle.held)} set, " if obstacle.held else ""
            return [
                f"{names} form a hedge: {held}the data cannot tell the effect of "
                f"{listed(obstacle.treatments)} on {listed(obstacle.district)} from the hidden "
                "confounding that joins them."
            ]
        case "missing experiment":
            return [
                f"Every available table sets {'one of ' * many}{names}, so none shows how "
                f"{'they respond' if many else 'it responds'}."
            ]
        case "latent variable":
            return [
                f"{names_with_verb(obstacle.variables)} latent, and the query observes or sets it."
            ]
        case "recanting witness":
            role = "recanting witnesses" if many else "a recanting witness"
            shown = next(v for v in obstacle.variables if all(v in p for p in obstacle.paths))
            return [
                f"{names_with_verb(obstacle.variables)} {role}: the query needs "
                f"{'each' if many else 'it'} in two worlds at once.",
                f"It needs {name_text(shown)} along {paths}.",
            ]
        case "recanting district":
            return [
                f"{names} form a recanting district: hidden confounding joins them, and the query "
                "needs them in different worlds.",
                f"It needs the effect along {paths}.",
            ]
        case "hidden mediator":
            return [
                f"{names_with_verb(obstacle.variables)} latent, and the query must tell the "
                f"effect through {'them' if many else 'it'} from another.",
                f"It needs the effect along {paths}.",
            ]
    worlds = [_setting_phrase(path[0], value) for path, value in routes]
    if obstacle.is_seen_and_set:
        return [
            f"Two worlds clash: the query needs {first} as it arises, and in the same unit {last} "
            f"{worlds[1] if obstacle.values[1] else f'under another value of {first}'}.",
            "Hidden confounding joins the two.",
        ]
    both = " and ".join(worlds)
    if not any(obstacle.values):  # One of the two is what another variable would be.
        both = f"under two values of {name_text(obstacle.paths[0][0])}"
    return [
        f"Two worlds clash: the query needs {first} {both} in the same unit, "
        "and no study sees a unit twice."
    ]


def bound_assumption_sentences(question: Question, theorems: Sequence[Theorem]) -> list[str]:
    """Return the sentence on cross-world independence, if some proof of a bound uses it.

    `assumptions` cannot list it, since a query with bounds has no proof of its own.
    """
    outcomes = (Outcome(question, theorem) for theorem in theorems)
    return [ACROSS_WORLDS] * any(map(_uses_independence_across_worlds, outcomes))


def _uses_independence_across_worlds(outcome: Outcome) -> bool:
    """Whether the proof uses a cross-world independence.

    A cross-world query may need none, if its terms cancel or monotonicity applies.
    """
    graph = outcome.question.graph

    def crosses(expression: Expr) -> bool:
        return any(_crosses_worlds(graph, term) for term in e.terms_in(expression))

    # An assumption can bring in worlds that the query does not name.
    if outcome.theorem is None or not (
        stated_assumptions_used(outcome) or crosses(expand(outcome.question.query, graph))
    ):
        return False
    steps = (step for step in steps_in(outcome.theorem.proof) if step.rule == "independence")
    return any(crosses(step.start) or crosses(step.end) for step in steps)


def _crosses_worlds(graph: Diagram, term: e.Term) -> bool:
    """Whether the term needs some variable as a parent at two different values."""
    closed = None if term.world else Closer(graph).close(term.given + as_probability(term).events)
    read: dict[str, Argument] = {}
    return not all(
        agree(read, zip(graph.parents[row.variable], row.arguments, strict=True))
        for row in (closed.atoms if closed else ())
    )
