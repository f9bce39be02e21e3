"""Random uses of the rules about order and of assumptions about every unit, in exact models.

The steps have the right shape, and no care is taken for signs, divisors or the reach of a symbol.
"""

import random
from fractions import Fraction

from causalsym.countermodels.rounding import rounded
from causalsym.errors import CausalsymError
from causalsym.kernel.laws import Subject, laws_about
from causalsym.kernel.replay import replay
from causalsym.language import expressions as e
from causalsym.language import types
from causalsym.language.diagram import Diagram
from causalsym.language.node import replace
from causalsym.language.premises import Premises
from causalsym.language.statements import Always, Independence
from causalsym.language.terms import Event, Literal, Setting, Symbol, Variable, world_of
from causalsym.models.premises import meets, meets_assumption
from causalsym.models.sampling import random_model
from causalsym.rewriting.builder import start
from tests.generators import random_values
from tests.identification.oracle import value_of

ORDER_RULES = laws_about(Subject.ORDER)
GRAPH = Diagram("XY", [("X", "Y")], [("X", "Y")])
XS, YS = ([Symbol(name, name.lower() + marks) for marks in ("", "'")] for name in "XY")
DOSES = [Literal(0), Literal(1)]
THETA = e.Parameter("θ")


def event(rng):
    response = Variable("Y", world_of({"X": rng.choice([*DOSES, *DOSES, XS[0]])}))
    variable = rng.choice([response, response, response, Variable("X"), Variable("Y")])
    symbols = XS if variable.name == "X" else YS
    return Event(variable, rng.choice([*symbols, *symbols, *DOSES]))


def events(rng, *counts):
    return tuple(dict.fromkeys(event(rng) for _ in range(rng.choice(counts))))


def relation(rng, part):
    return e.Relation(rng.choice([">", ">=", ">=", "=", "!="]), part(), part())


class Parts:
    """Random expressions. They often reuse earlier parts, and those of the assumptions."""

    def __init__(self, rng, known):
        self.rng, self.made = rng, list(known)

    def leaf(self):
        rng = self.rng
        function = e.Parameter("g", (Setting("X", rng.choice([*XS, *DOSES])),))
        return rng.choice(
            [
                e.Probability(events(rng, 1, 2), events(rng, 0, 0, 1)),
                e.Probability(events(rng, 1, 2)),
                e.Expectation(event(rng).variable, events(rng, 0, 0, 1, 2)),
                e.Indicator(*rng.choice([XS, YS])),
                rng.choice([*XS, *YS]),
                rng.choice([e.ZERO, e.ONE, e.number(2), THETA, function]),
            ]
        )

    def __call__(self, depth=2):
        rng = self.rng
        if self.made and rng.random() < 0.4:
            return rng.choice(self.made)
        if not depth or rng.random() < 0.25:
            self.made.append(self.leaf())
            return self.made[-1]
        a, b = self(depth - 1), self(depth - 1)
        extreme = e.Extreme(rng.choice(["max", "min"]), (a, b))
        options = [e.Add((a, b)), e.subtract(a, b), e.subtract(e.ONE, a), e.Ratio(a, b), extreme]
        options += [e.Product((a, b)), e.Product((a, b, a)), e.Product((a, a, a)), e.Negate(a)]
        options += [
            e.subtract(extreme, a),
            e.subtract(b, extreme),
            e.Sum((rng.choice(YS + XS),), a),
        ]
        known = relation(rng, iter([a, b]).__next__)
        options += [known, e.Product((known, e.subtract(*rng.sample([a, b], 2))))]
        self.made.append(rng.choice(options))
        return self.made[-1]


def setting(rng):
    """Premises, and models that may meet them."""
    monotone = (("X", "Y"),) * (rng.random() < 0.4)
    levels = {"X": (0, 1), "Y": rng.choice([(0, 1), (-1, 0, 1), (0, 1, 3)])}
    models = []
    for parts in (None, None, 4, 2, 1):
        model = random_model(GRAPH, rng, levels, monotone=monotone)
        model = rounded(model, "Y", parts) if parts else model
        names = [THETA, *(e.Parameter("g", (Setting("X", dose),)) for dose in DOSES)]
        models.append(model.with_parameters({p: Fraction(rng.randint(-2, 2)) for p in names}))
    parts = Parts(rng, [])
    units = [Event(Variable("Y", world_of({"X": x})), y) for x, y in zip(DOSES, YS, strict=True)]
    side = lambda: rng.choice([*YS, *YS, e.ZERO, e.ONE, THETA])  # noqa: E731
    candidates = [Always(relation(rng, lambda: parts(0))) for _ in "ab"]
    candidates += [Always(relation(rng, side), tuple(units)) for _ in "ab"]
    candidates.append(Always(relation(rng, side), events(rng, 1, 2)))
    held = Event(Variable("X"), rng.choice(DOSES))
    candidates.append(Independence(*[(x.variable,) for x in units], at=(held,)))
    model = rng.choice(models)
    stated = [node for node in candidates if rng.random() < 0.6 and meets_assumption(model, node)]
    told, exempt = rng.choice([GRAPH, None]), ("Y",) * (rng.random() < 0.5)
    premises = Premises(told, levels if monotone else {}, monotone, tuple(stated), exempt=exempt)
    rising = [Always(e.Relation(">=", *YS[::-1]), tuple(units))] * bool(monotone)
    return premises, models, [*stated, *rising, rng.choice(candidates)]


def about(rng, stated):
    """Parts that an assumption may give a sign, a value or a factor."""
    if isinstance(stated, Independence):
        return []
    claim, kept = stated.claim, stated.events[rng.random() < 0.2 :]
    gap = e.subtract(*claim.operands[:: rng.choice([1, 1, 1, -1])])
    weight = e.Probability(kept + events(rng, 0, 0, 1)) if kept else e.ONE
    both = e.Product((gap, weight))
    return [gap, both, both, e.Sum(tuple(YS), both)]


def proposal(rng, stated):
    """A rule, and two sides of the shape that it asks for."""
    part = Parts(rng, [made for node in stated for made in about(rng, node)])
    a, b, c = part(), part(), part()
    match rng.randrange(7):
        case 0 | 1 | 2:
            return "inequality", e.Relation(rng.choice([">", ">=", ">="]), e.Add((b, a)), b), e.ONE
        case 3:
            turn = rng.choice([e.Negate, lambda node: node])
            old, new = rng.choices(["max", "min"], k=2)
            moved = [e.Add((c, turn(e.Product((a, x))))) for x in (b, c)]
            left = e.Add((c, turn(e.Product((a, e.Extreme(old, (b, c)))))))
            return "extremes", left, e.Extreme(new, tuple(moved))
        case 4:
            known = relation(rng, iter([a, b]).__next__)
            body = Parts(rng, [a, b, known])()
            changed = replace(body, rng.choice([{a: b}, {known: e.ONE}]))
            return "substitution", e.Product((known, body)), e.Product((known, changed))
        case 5:
            known = relation(rng, lambda: part(1))
            opposite = e.Relation(rng.choice(list(e.SIGNS)), *rng.sample(known.operands, 2))
            return "algebra", known, rng.choice([e.subtract(e.ONE, opposite), opposite, e.ONE])
    node = rng.choice(stated)
    if isinstance(node, Independence):
        first, second = ((Event(v[0], y),) for v, y in zip(node.fields, YS, strict=False))
        held = rng.choice([node.at, node.at, (), (Event(Variable("X"), XS[0]),)])
        return "assumption", e.Probability(first, second + held), e.Probability(first, held)
    kept = node.events[rng.random() < 0.2 :]
    weight = e.Probability(kept, events(rng, 0, 0, 1)) if kept else e.ONE
    return "assumption", e.Product((node.claim, weight)) if kept else node.claim, weight


def check_order(seed):
    """Returns the rule of one random step if it replays, and raises if that step is false."""
    rng = random.Random(seed)
    premises, models, stated = setting(rng)
    rule, *sides = proposal(rng, stated)
    left, right = rng.sample(sides, 2)
    try:
        theorem = replay(start(left).by(rule, right), premises)
    except CausalsymError:
        return "refused"
    typed, compared = types.check(premises, left, right), False
    for model in (m for m in models if left is not right and meets(m, premises, typed)):
        for _ in range(8):
            values = random_values(rng, model, left, right)
            ends = {end: value_of(end, model, values, GRAPH) for end in (left, right)}
            if None in ends.values():
                assert any(ends[end] is None for end in theorem.doubtful), seed
            else:
                assert ends[left] == ends[right], seed
                compared = True
    return rule if compared else "not compared"
