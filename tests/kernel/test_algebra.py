import random
from collections import Counter
from contextlib import suppress

import pytest

import causalsym as cs
from causalsym.errors import ProofError
from causalsym.kernel.algebra import Algebra, rearranges
from causalsym.kernel.sharing import unshared_difference
from causalsym.language import expressions as e
from causalsym.language.diagram import Diagram
from causalsym.language.terms import Event, Symbol, Variable
from causalsym.models.premises import assignments, value_in
from causalsym.models.sampling import random_model


def tree(text):
    return cs.parse(text).tree


def test_divisors_are_cleared():
    left = tree("P(a) / (P(a) + P(b)) + P(b) / (P(a) + P(b)) + 1 / (1 + 1 / (1 + P(c)))")
    assert rearranges(left, tree("1 + (1 + P(c)) / (2 + P(c))"))
    assert not rearranges(left, tree("1 + (1 + P(c)) / (3 + P(c))"))


def test_sides_that_differ_are_told_apart_without_clearing_every_divisor():
    ratios = " + ".join(f"1 / (P(a{k}) + P(b{k}) + P(c{k}))" for k in range(30))
    assert not rearranges(tree(ratios), tree("1"))


def test_a_nested_sum_on_both_sides_still_depends_on_its_free_symbols():
    deep = "(sum_<a> P(a | w) / (sum_<b> P(b | a) / (sum_<c> P(c | b) P(y | c))))"
    left = tree(f"(sum_<w> P(x | w) {deep}) - (sum_<w> P(x' | w) {deep})")
    assert rearranges(left, tree(f"sum_<w> (P(x | w) - P(x' | w)) {deep}"))
    assert not rearranges(left, tree(f"{deep} sum_<w> (P(x | w) - P(x' | w))"))
    assert not rearranges(left, tree(f"sum_<w'> (P(x | w') - P(x' | w')) {deep}"))


def test_a_mean_deep_in_a_formula_is_checked_without_the_rest():
    def formula(inner):
        return f"(sum_<a> P(a | w) ({inner}) / (sum_<b> P(b | a))) / (sum_<a> P(a) P(w | a))"

    summed, mean = "sum_<c> P(y | a, c) P(c)", "sum_<c> E[Y | a, c] P(c)"
    left, right = tree(f"sum_<y> y ({formula(summed)})"), tree(formula(mean))
    assert e.count_terms(unshared_difference(left, right)) == 2
    assert Algebra(unfold=True).equal(left, right)
    assert not Algebra(unfold=True).equal(left, tree(formula("sum_<c> E[Y | c] P(c)")))


@pytest.mark.parametrize(
    ("left", "right"),
    [
        ("sum_<a> P(a) P(b | a)", "P(a) sum_<a> P(b | a)"),
        ("sum_<a> P(b | a) / P(a)", "(sum_<a> P(b | a)) / P(a)"),
        ("sum_<a> P(b | a) / P(a)", "(sum_<a> P(b | a)) / (sum_<a> P(a))"),
        ("(sum_<a> P(b | a)) (sum_<a> P(c | a))", "sum_<a> P(b | a) P(c | a)"),
        ("(sum_<a> P(b | a)) (sum_<a> P(b | a))", "sum_<a> P(b | a) P(b | a)"),
        ("sum_<a> P(b)", "P(b)"),
        ("sum_<a> (P(b | a) + P(c))", "(sum_<a> P(b | a)) + P(c)"),
        ("P(a) P(b) + P(c)", "P(a) (P(b) + P(c))"),
        ("P(a) P(b) + P(a) P(b)", "P(b) P(a)"),
        ("P(a) - (P(b) - P(c))", "P(a) - P(b) - P(c)"),
        ("P(a) / (P(b) P(b))", "P(a) / P(b)"),
        ("P(a) / (P(b) / P(c))", "P(a) / P(b) / P(c)"),
        ("(P(a) / P(b)) (P(a) / P(b))", "P(a) P(a) / P(b)"),
    ],
)
def test_sides_that_share_much_and_differ_are_refused(left, right):
    assert not rearranges(tree(left), tree(right))
    assert not rearranges(tree(right), tree(left))


def test_an_indicator_does_not_cancel_beside_a_shared_factor():
    with pytest.raises(ProofError, match="indicator"):
        rearranges(tree("P(b) 1[a = a'] (1 / 1[a = a'])"), tree("P(b)"))


def random_formula(rng, depth):
    """A formula in few symbols, so that sums often shadow and capture them."""
    a, b, c = symbols = [Symbol("A", "a"), Symbol("A", "a'"), Symbol("B", "b")]
    if not depth or rng.random() < 0.15:
        chance = e.Probability((Event(Variable("B"), c),), (Event(Variable("A"), a),))
        return rng.choice([*symbols, chance, chance, e.Indicator(a, b), e.number(2)])
    one, other = (random_formula(rng, depth - 1) for _ in range(2))
    total = e.Sum((rng.choice(symbols),), one)
    return rng.choice(
        [total, total, e.Product((one, other)), e.Ratio(one, other), e.subtract(one, other)]
    )


def carelessly_moved(node, rng):
    """The formula with operations moved past each other, with no regard for sums or zeros."""
    node = node.with_operands([carelessly_moved(part, rng) for part in node.operands])
    match node if rng.random() < 0.5 else None:
        case e.Sum(bound, e.Product((one, other))) | e.Product((one, e.Sum(bound, other))):
            inside = isinstance(node, e.Sum)
            return (
                e.Product((one, e.Sum(bound, other)))
                if inside
                else e.Sum(bound, e.Product((one, other)))
            )
        case e.Sum(bound, e.Ratio(one, other)):
            return e.Ratio(e.Sum(bound, one), other)
        case e.Sum(bound, e.Add(terms)):
            return e.add(e.Sum(bound, term) for term in terms)
        case e.Product((one, e.Add(terms))):
            return e.add(e.Product((one, term)) for term in terms)
        case e.Product((one, e.Ratio(top, bottom))):
            return top if one is bottom else e.Ratio(e.Product((one, top)), bottom)
        case e.Ratio(one, e.Ratio(top, bottom)):
            return e.Ratio(e.Ratio(one, top), bottom)
    return node


def test_accepted_equations_hold_in_an_exact_model(draws=400):
    rng, verdicts = random.Random(0), Counter()
    model = random_model(Diagram((), [("A", "B")]), rng, {"A": (2, 3), "B": (0, 5)})
    for _ in range(draws):
        left = random_formula(rng, 4)
        if (right := carelessly_moved(left, rng)) is left:
            continue
        with suppress(ProofError):
            verdicts[is_accepted := rearranges(left, right)] += 1
            symbols = e.free_symbols(e.Add((left, right)))
            for values in assignments(model, symbols) if is_accepted else ():
                one, other = (value_in(model, side, values) for side in (left, right))
                assert one == other or None in (one, other)
    assert min(verdicts[True], verdicts[False]) > 20
