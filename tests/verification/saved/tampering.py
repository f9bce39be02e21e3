"""Random changes to saved answers. Whatever still verifies must be true in exact models."""

import json
import random
from contextlib import suppress

import causalsym as cs
from causalsym.api.queries import pose
from causalsym.identification.engine import solve
from causalsym.language.diagram import Diagram
from causalsym.render.text import to_text
from tests.generators import random_question, random_values
from tests.identification.fusion.problems import SETTINGS, random_problem
from tests.identification.oracle import by_definition, from_tables, model_for
from tests.verification.mutations import add_edge, mutate


def places(holder):
    for key, value in holder.items() if isinstance(holder, dict) else enumerate(holder):
        yield holder, key
        if isinstance(value, (dict, list)):
            yield from places(value)


def change_a_leaf(rng, data):
    holder, key = rng.choice(list(places(data)))
    others = [h[k] for h, k in places(data) if type(h[k]) is type(holder[key])]
    if isinstance(holder, list) and rng.random() < 0.3:
        del holder[key]
    else:
        holder[key] = json.loads(json.dumps(rng.choice(others)))


def tamper(rng, data, answer):
    """Some changes keep the file consistent, by dropping the fields that would give them away."""
    graph, kind = answer.problem.graph, rng.randrange(7)
    if kind == 0:
        fewer = Diagram(graph.nodes, graph.directed[1:], graph.bidirected[1:], graph.roles)
        data["graph"] = str(cs.Graph(rng.choice([add_edge(rng, graph), fewer])))
    elif kind == 1:
        key = rng.choice(["query", "estimand"] if answer else ["query"])
        data[key] = to_text(mutate(rng, getattr(answer, key).tree), graph=graph)
    elif kind == 2:
        changes = {"levels": {}, "monotone": [], "conditions": [], "available": "experiments"}
        key, value = rng.choice([*changes.items(), ("available", [f"P({graph.observed[0]})"])])
        data[key] = value
    elif kind == 3:
        data["status"] = rng.choice(["identified", "not identifiable", "undefined"])
    else:
        change_a_leaf(rng, data if kind == 4 else data.get("proof") or data["witness"])
    if rng.random() < 0.7:
        for key in ("definition", "assumptions", "latex", "arbitrary", "derivation", "reason"):
            data.pop(key, None)
        for key in ("kind", "variables", "paths", "explanation", "experiments_help"):
            with suppress(AttributeError):
                data["witness"].pop(key, None)


def assert_true(data, rng):
    question = pose(
        *(data.get(key) for key in ("graph", "query", "available", "levels", "monotone", "missing"))
    )
    if data["status"] == "not identifiable":
        assert solve(question, seeks_models=False).status in ("not identifiable", "unknown")
        return
    formula = cs.parse(data.get("estimand") or "0", question.graph).tree
    model = model_for(question, rng)
    for _ in range(6):
        values = random_values(rng, model, question.query, formula)
        truth = by_definition(question, model, values)
        named = {symbol.name: level for symbol, level in values.items()}
        conditions = [text.split() for text in data["conditions"]]
        if data["status"] == "undefined":
            assert truth is None
        elif truth is not None and all(
            named.get(a, 2) > named.get(b, -1)
            if sign == ">"
            else named.get(a, a) != named.get(b, b)
            for a, sign, b in conditions
        ):
            assert from_tables(question, model, formula, values) == truth


def check_tampering(seed):
    """Returns what `verify` made of one changed answer; raises if it vouched for a false one."""
    rng = random.Random(seed)
    try:
        question = random_question(rng)
        if rng.random() < 0.2:
            question = random_problem(rng, rng.choice(SETTINGS), 3)
        answer = cs.Answer(solve(question))
    except cs.CausalsymError:
        return "ill typed"
    if answer.status == "unknown":
        return "no answer"
    data = json.loads(answer.to_json())
    tamper(rng, data, answer)
    try:
        report = cs.verify(json.dumps(data))
    except cs.CausalsymError:
        return "malformed"
    if report.valid:
        assert_true(data, rng)
    return report.status
