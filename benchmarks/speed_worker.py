"""Times one tool, in that tool's own environment: a case in, a result out, as lines of JSON.

Each case runs in a forked process, which an alarm ends at the cap even inside compiled code.
Every repeat builds a new graph with new names, so that no cache can know them. Building the graph
is not timed. Only separation repeats its question on one graph, as ciflypy is meant to be used.
Times and caps are processor time, which other work on the machine disturbs least.
"""

import gc
import json
import os
import re
import signal
import sys
import tracemalloc
from statistics import median
from time import thread_time
from types import SimpleNamespace

REPEATS = 25
ENOUGH_SECONDS = 0.5

CIFLY_RULES = """EDGES --> <--, <->
SETS X, Z
START <-- AT X
OUTPUT ...

-->, <-> | <--, <-> | current in Z
... | ... | current not in Z
"""


def named(case, prefix):
    names = [f"{prefix}{node}" for node in range(case.nodes)]
    return SimpleNamespace(
        work=case.work,
        nodes=names,
        directed=[(names[a], names[b]) for a, b in case.directed],
        bidirected=[(names[a], names[b]) for a, b in case.bidirected],
        treatments=[names[node] for node in case.treatments],
        outcome=names[case.outcome],
        others=[names[node] for node in case.others],
    )


def edge_texts(case):
    directed = [f"{a} -> {b}" for a, b in case.directed]
    return directed + [f"{a} <-> {b}" for a, b in case.bidirected]


# Each tool is a function that builds its graph and returns the work to time. That work returns a
# verdict on separation, or else LaTeX, or None for "not identifiable".


def causalsym(case):
    import causalsym as cs

    graph = cs.Graph("\n".join(case.nodes + edge_texts(case)))
    if case.work == "separation":
        return lambda: bool(graph.separated(case.treatments, [case.outcome], case.others))
    x, y = ", ".join(case.treatments).lower(), case.outcome
    if case.work == "direct":
        query = f"NDE({x}, {x}*; {y}; {case.others[0]})"
    elif case.work == "edges":
        query = f"SE({x}, {x}*; {y}; {', '.join(edge_texts(case)[4:])})"
    else:
        query = f"P({y.lower()} | do({x}))"

    def work():
        answer = cs.identify(graph, query)
        if answer.status == "not identifiable" and str(answer.witness):
            return None
        work.estimand = answer.estimand  # None if it is unknown, which then counts as a failure
        return answer.estimand.latex()

    return work


def y0(case):
    from y0.algorithm.identify import Unidentifiable, id_star, identify_outcomes
    from y0.dsl import Variable
    from y0.graph import NxMixedGraph

    graph = NxMixedGraph.from_str_edges(case.nodes, case.directed, case.bidirected)

    def effect():
        found = identify_outcomes(
            graph, set(map(Variable, case.treatments)), Variable(case.outcome)
        )
        return None if found is None else found.to_latex()

    def direct():
        x, m, y = map(Variable, [*case.treatments, *case.others, case.outcome])
        try:
            return id_star(graph, {y @ (-x, -m): -y, m @ +x: -m}).to_latex()
        except Unidentifiable:
            return None

    return direct if case.work == "direct" else effect


def causaleffect(case):
    from causaleffect import ID, createGraph

    graph = createGraph(edge_texts(case))

    def work():
        found = ID({case.outcome}, set(case.treatments), graph)
        return found.printLatex() if found.identifiable else None

    return work


def pyagrum(case):
    import pyagrum as gum

    dag, numbers = gum.DAG(), {}
    for node in case.nodes:
        numbers[node] = dag.addNode()
        dag.setName(numbers[node], node)
    for a, b in case.directed:
        dag.addArc(numbers[a], numbers[b])
    latents = [(f"U{index}", list(edge)) for index, edge in enumerate(case.bidirected)]
    model = gum.CausalModel(dag, latents, True)  # True keeps an arc between confounded nodes

    def work():
        found = gum.CausalImpact(model, on=case.outcome, doing=set(case.treatments))
        return found.toLatex().partition("=")[2].strip() if found.isIdentified() else None

    return work


def ciflypy(case):
    import ciflypy as cifly

    number = {node: index for index, node in enumerate(case.nodes)}.__getitem__
    edges = {"-->": case.directed, "<->": case.bidirected}
    edges = {kind: [(number(a), number(b)) for a, b in pairs] for kind, pairs in edges.items()}
    rules = cifly.Ruletable(CIFLY_RULES, table_as_string=True)
    graph, outcome = cifly.Graph(edges, rules), number(case.outcome)
    sets = {"X": list(map(number, case.treatments)), "Z": list(map(number, case.others))}
    return lambda: outcome not in cifly.reach(graph, sets, rules)


def pgmpy(case):
    from pgmpy.base import DAG

    graph = DAG(case.directed + [(f"U{a}{b}", end) for a, b in case.bidirected for end in (a, b)])
    return lambda: not graph.is_dconnected(case.treatments[0], case.outcome, case.others)


def measure(tool, case):
    times, result, started = [], {}, thread_time()
    while len(times) < REPEATS and (len(times) < 3 or thread_time() - started < ENOUGH_SECONDS):
        if not times or case.work != "separation":
            signal.setitimer(signal.ITIMER_PROF, 3 * case.cap)
            work = tool(named(case, "V" + chr(ord("A") + len(times)) * bool(times)))
            gc.collect()  # or a collection owed for building would fall in the timed part
        signal.setitimer(signal.ITIMER_PROF, case.cap)
        start = thread_time()
        output = work()
        times.append(thread_time() - start)
        signal.setitimer(signal.ITIMER_PROF, 0)
        result = result or describe(work, output)
        if sum(times) > 4 * ENOUGH_SECONDS:
            break
    if case.weigh:
        del work
        renamed = named(case, "W")
        tracemalloc.start()
        tool(renamed)()
        result["bytes"] = tracemalloc.get_traced_memory()[1]
    return result | {"seconds": median(times), "first": times[0]}


def describe(work, output):
    if not isinstance(output, str):
        return {"verdict": bool(output)}
    if hasattr(work, "estimand"):  # Its LaTeX names shared parts; count them written out.
        from causalsym.language.expressions import count_terms

        terms = count_terms(work.estimand.tree)
    else:
        terms = len(re.findall(r"P(?:\(|\\left\(|_\{)", output))
    return {"verdict": True, "terms": terms, "characters": len(output)}


def warm_up(tool):
    """Load the tool's modules and grammars, on a graph that shares no name with any case."""
    edges = {"directed": [(0, 1), (1, 2)], "bidirected": [(0, 2)]}
    case = SimpleNamespace(work="effect", nodes=3, treatments=[0], outcome=2, others=[], **edges)
    tool(named(case, "T"))()


def main():
    tool = globals()[sys.argv[1]]
    results = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)  # What a tool prints is no result.
    warm_up(tool)
    gc.freeze()
    for line in sys.stdin:
        case = SimpleNamespace(**json.loads(line))
        if child := os.fork():
            code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
            if code:
                result = {"cap": case.cap} if code == -signal.SIGPROF else {"error": "crash"}
                print(json.dumps(result), file=results)
            continue
        try:
            warm_up(tool)
            result = measure(tool, case)
        except Exception as error:
            result = {"error": type(error).__name__}
        print(json.dumps(result), file=results)
        os._exit(0)


if __name__ == "__main__":
    main()
