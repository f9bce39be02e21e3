import pytest

import causalsym as cs
from causalsym.errors import ProofError
from causalsym.kernel.algebra import Algebra, rearranges
from causalsym.kernel.sharing import unshared_difference
from causalsym.language.expressions import count_terms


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
    assert count_terms(unshared_difference(left, right)) == 2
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
