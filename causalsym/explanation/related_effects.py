"""Questions close to a named effect, which may be identified when the effect itself is not."""

from collections.abc import Iterator, Sequence

from causalsym.identification.obstacles import Obstacle
from causalsym.language.diagram import reach
from causalsym.language.effects import KINDS, mediators_of, outcome_of
from causalsym.language.expressions import Effect, free_symbols, fresh
from causalsym.language.premises import Question
from causalsym.language.terms import Value, world_of

_FAMILIES = {"NDE": ("DE",), "IDE": ("DE",), "NIE": ("IE",), "IIE": ("IE",), "CDE": ("DE",)}


def nearby_questions(question: Question, obstacle: Obstacle | None) -> Iterator[tuple[str, Effect]]:
    """Yield (name in words, effect) for each effect that the user might ask for instead.

    Among effects with the same name, the one closest to the query comes first.
    """
    effect, graph = question.query, question.graph
    if not isinstance(effect, Effect):
        return
    x, y = effect.treatment, outcome_of(effect)

    def effect_of_kind(kind: str, mediators: Sequence[str] = ()) -> Effect:
        pair, held = (effect.active, effect.reference), dict[str, Value]()
        if kind == "CDE":
            held = {name: fresh(graph.symbol(name), free_symbols(effect)) for name in mediators}
            held.update(effect.held.constants)
            mediators = ()
        return Effect(
            kind, x, *pair, effect.outcome, tuple(mediators), world_of(held), given=effect.given
        )

    if effect.kind in _FAMILIES or effect.paths:
        between = reach(graph.children, [x]) & reach(graph.parents, [y])
        between -= {x, y, *graph.hidden}
        named = {v for path in effect.paths for v in path} & between
        if not effect.paths:
            named = set(effect.held.values or mediators_of(effect, graph))
            named &= set(graph.observed) if effect.mediators or effect.held.settings else between
        culprits = between.intersection(obstacle.variables if obstacle else ())
        earlier = between & reach(graph.parents, named)
        wider = [graph.ordered(named | more) for more in (culprits, earlier, between)]
        own = graph.ordered(named)
        wider = [names for names in wider if names != own]
        questions = [(f"the {KINDS['CDE']}", "CDE", [own, *wider])]
        for family in _FAMILIES.get(effect.kind, ("DE", "IE")):
            natural = f"N{family}"
            jointly = [own] * bool(effect.paths) + wider
            questions.append(
                (f"the {KINDS[natural]} with the mediators taken jointly", natural, jointly)
            )
        questions += [(f"the {KINDS[drawn]}", drawn, [own, *wider]) for drawn in ("IDE", "IIE")]
        for label, kind, choices in questions:
            yield from ((label, effect_of_kind(kind, names)) for names in choices if names)
    if effect.kind != "TE":
        yield f"the {KINDS['TE']}", effect_of_kind("TE")
