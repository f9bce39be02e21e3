"""Cancelling the probability of selection from a ratio, since a selected sample does not give it.

A condition such as W > 0, or a condition beside a treatment rule, is expanded to a ratio such as
`sum_<w> 1[w > 0] P(y, w, S=1) / sum_<w> 1[w > 0] P(w, S=1)`. With each term conditioned on S=1
instead, the ratio is the same, and its terms are those of the sample.
"""

from causalsym.identification.arithmetic import vanishes
from causalsym.language import expressions as e
from causalsym.language.diagram import reach
from causalsym.language.node import replace
from causalsym.language.premises import Question
from causalsym.language.terms import Event, Expr, Literal, Variable
from causalsym.rewriting.builder import Rewrite, start
from causalsym.rewriting.laws import without


def condition_ratios_on_selection(rewrite: Rewrite, question: Question) -> Rewrite:
    """Extend `rewrite` by making S=1 a condition in each ratio from which P(S=1) then cancels."""
    ratios = [part for part in e.parts_of(rewrite.end) if isinstance(part, e.Ratio)]
    return rewrite.within(
        *filter(None, [_condition_on_selection(ratio, question) for ratio in ratios])
    )


def _condition_on_selection(ratio: e.Ratio, question: Question) -> Rewrite | None:
    """Rewrite `ratio` with events such as S=1 as conditions; None unless P(S=1) then cancels."""
    fixed = {name for table in question.available or () for name in table.frozen.values}
    splits, shorter = [], dict[Expr, Expr]()
    for term in e.terms_in(ratio):
        if not isinstance(term, e.Probability):
            continue
        events = [x for x in term.events if x.variable.name in fixed and type(x.value) is Literal]
        if not events:
            continue
        rest, chance = without(term.events, *events), e.Probability(tuple(events), term.given)
        shorter[term] = e.Probability(rest, (*term.given, *events)) if rest else e.ONE
        split = start(term).by("chain rule", e.Product((shorter[term], chance)))
        held = [name for event in events for name in event.variable.world.values]
        if held and fixed.isdisjoint(reach(question.graph.children, held)):
            natural = tuple([Event(Variable(x.variable.name), x.value) for x in events])
            split = split.within(start(chance).by("exclusion", e.Probability(natural, term.given)))
        splits.append(split)
    rewrite, result = start(ratio).within(*splits), replace(ratio, shorter, e.is_leaf)
    cancels = splits and vanishes(e.subtract(rewrite.end, result))
    return rewrite.by("algebra", result) if cancels else None
