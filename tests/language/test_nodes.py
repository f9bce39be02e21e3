import copy
import pickle
import weakref

import pytest

import causalsym as cs
from causalsym.language import node
from causalsym.language.diagram import Diagram
from causalsym.language.expressions import Negate, free_symbols, substitute
from causalsym.language.node import postorder, replace, run
from causalsym.language.terms import Literal, Symbol
from causalsym.render.text import to_text

X, PRIMED = Symbol("X", "x"), Symbol("X", "x'")


def test_equal_nodes_are_one_immutable_object():
    tree = cs.parse("sum_<z> P(y | do(x), z) P(z)").tree
    assert pickle.loads(pickle.dumps(tree)) is copy.deepcopy(tree) is tree
    with pytest.raises(AttributeError):
        tree.body = None


@pytest.mark.parametrize(
    ("text", "values", "result"),
    [
        ("sum_<x'> P(y | do(x), x')", {X: PRIMED}, "sum_<x''> P(y | do(x'), x'')"),
        (
            "P(x, y) (sum_<x> P(x, y)) P(x | y)",
            {X: Literal(1), Symbol("Y", "y"): Literal(0)},
            "P(X=1, Y=0) (sum_<x> P(x, Y=0)) P(X=1 | Y=0)",
        ),
        ("P(x) sum_<x> P(y | x)", {X: Literal(1)}, "P(X=1) sum_<x> P(y | x)"),
        ("P(x | x')", {X: PRIMED, PRIMED: X}, "P(x' | x)"),
        ("x P(x)", {X: Literal(2)}, "2 P(X=2)"),
    ],
)
def test_substitution_respects_binding(text, values, result):
    assert to_text(substitute(cs.parse(text).tree, values)) == result


def test_walks_need_no_call_stack():
    deep = X
    for _ in range(50_000):
        deep = Negate(deep)
    assert list(free_symbols(deep)) == [X]
    assert substitute(deep, {X: PRIMED}) is replace(deep, {X: PRIMED})
    assert sum(1 for _ in postorder(deep)) == 50_001


def test_an_error_travels_up_a_recursion():
    def down(depth):
        if not depth:
            raise KeyError
        try:
            return (yield down(depth - 1))
        except KeyError:
            if depth < 5000:
                raise
            return depth

    assert run(down(6000)) == 5000


def test_a_cycle_is_named():
    with pytest.raises(cs.CausalsymError, match="cycle: B -> C -> D -> B"):
        Diagram(directed=[("A", "B"), ("B", "C"), ("C", "D"), ("D", "B"), ("D", "E")])


def test_a_node_that_nobody_holds_is_forgotten():
    key = (Symbol, ("Unheld", "unheld"))
    alive = weakref.ref(symbol := Symbol(*key[1]))
    stale = node._interned[key]
    del symbol
    assert alive() is None
    assert key not in node._interned
    again = Symbol(*key[1])
    node._forget(stale)  # The collector may report a death after an equal node was made.
    assert Symbol(*key[1]) is again
