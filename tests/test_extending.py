"""A new law and a new kind of node are each written in one place, and then work throughout.

Each is added in a process of its own, before the rest of the package is imported.
"""

import json
import subprocess
import sys

import pytest

import causalsym as cs

NEW_LAW = """
def idempotence(left, right, premises):
    '''Check max(a, a) = a.'''
    if getattr(left, "kind", None) != "max" or {*left.operands} != {right}:
        raise Mismatch("it is not the max of one term")

LAWS["idempotence"] = Law(idempotence)
"""

NEW_NODE = """
class Absolute(Operation, operands=("terms",)):
    kind: str
    terms: tuple[Expr, ...]

    functions, arity, noun = {"abs": abs}, range(1, 2), "an absolute value"
    is_continuous = True

class Sign(Operation, operands=("terms",)):
    kind: str
    terms: tuple[Expr, ...]

    functions, arity, noun = {"sign": lambda a: (a > 0) - (a < 0)}, range(1, 2), "a sign"
"""


def with_addition(module, addition, script):
    """The JSON that `script` prints, once `addition` stands at the end of `module`."""
    opening = f"import json, {module} as home\nexec({addition!r}, vars(home))\n"
    program = f"{opening}import causalsym as cs\n{script}"
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def test_a_new_law_is_found_cited_and_replayed():
    steps = [
        "2 max(P(y), P(y)) = 2 P(y)  by idempotence",
        "2 max(P(y), P(y)) = 2 P(y)",
        "max(P(y), P(x)) = P(y)  by idempotence",
    ]
    script = f"""
verdicts = [cs.verify("graph: X -> Y\\n" + step).steps[0] for step in {steps}]
print(json.dumps([[verdict.status, "idempotence" in str(verdict)] for verdict in verdicts]))
"""
    cited, found, false = with_addition("causalsym.kernel.laws", NEW_LAW, script)
    assert cited == found == ["proved", True]
    assert false[0] == "refuted"
    assert "idempotence" not in str(cs.verify("graph: X -> Y\n" + steps[1]))


def test_a_new_kind_of_node_is_read_identified_printed_saved_and_evaluated():
    script = """
import pandas as pd
graph, query = "Z -> X -> Y; Z -> Y", "abs(E[Y_<X=0>] - E[Y_<X=1>])"
answer = cs.identify(graph, query)
rows = [(z, x, y) for z in (0, 1) for x in (0, 1) for y in (0, x, 1, z * x)]
try:
    answer.estimand.influence()
except cs.QueryError as error:
    refusal = str(error)
print(json.dumps({
    "text": str(answer.estimand),
    "latex": answer.estimand.latex(),
    "sympy": type(answer.estimand.to_sympy()).__name__,
    "saved": cs.verify(answer.to_json()).valid,
    "derivation": cs.verify(str(answer.derivation)).valid,
    "data": float(answer.estimand.evaluate(pd.DataFrame(rows, columns=list("ZXY")))),
    "hedged": cs.identify("X -> Y; X <-> Y", query).status,
    "constant": cs.equal(graph, "abs(1 - 3)", "2").status,
    "false": cs.equal(graph, query, "E[Y_<X=0>] - E[Y_<X=1>]").status,
    "refusal": refusal,
}))
"""
    found = with_addition("causalsym.language.expressions", NEW_NODE, script)
    assert found["text"].startswith("abs(") and "do" not in found["text"]
    assert found["latex"].startswith(r"\mathrm{abs}(") and found["sympy"] == "Abs"
    assert found["saved"] and found["derivation"]
    assert found["data"] == pytest.approx(3 / 8)
    assert found["hedged"] == "not identifiable"
    assert (found["constant"], found["false"]) == ("proved", "refuted")
    assert found["refusal"].endswith("has no derivative")


def test_a_new_function_that_jumps_is_exact_in_models_and_refused_on_data():
    script = """
import pandas as pd
third = "sign(P(y)) / (sign(P(y)) + sign(P(x)) + sign(P(x, y)))"
try:
    cs.identify("X -> Y", "sign(TE(X=1, X=0; Y))").estimand.evaluate(
        pd.DataFrame({"X": [0, 1], "Y": [0, 1]})
    )
except cs.QueryError as error:
    print(json.dumps([cs.equal("X -> Y", third, "1/3").status, str(error)]))
"""
    status, refusal = with_addition("causalsym.language.expressions", NEW_NODE, script)
    assert status == "tested" and refusal.startswith("a sign may jump")
