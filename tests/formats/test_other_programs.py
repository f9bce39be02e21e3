"""Graphs as other programs write them, and as they read ours."""

import random
import re

import networkx as nx
import pytest

from causalsym.api.graph import Graph
from causalsym.errors import CausalsymError, GraphError
from causalsym.language.diagram import Diagram

CONFOUNDED = "U -> X -> Y; U -> Y; U [latent]"
AWKWARD = {
    "short_mark.dag": CONFOUNDED,
    "dowhy_unobserved.dot": CONFOUNDED,
    "graph_statement.dag": "X -> Y",
    "name_on_next_line.dot": "X -> Y",
    "comment_above.dot": "X -> Y",
    "igraph.gml": "X -> Y",
    "strict.dot": "X <-> Y",
    "reopened_subgraph.dot": "U -> {A B C}",
    "empty_attribute.dot": "A -> X <-> Y",
    "tetrad_spaces.txt": '"blood pressure" -> Y',
    "backslash.dot": r'"Blood\npressure" -> Y',
    "dagitty_legacy.dag": "Z -> X -> Y; Z -> Y",
}


@pytest.mark.parametrize("name", AWKWARD)
def test_awkward_files(cases, name):
    assert Graph.read(cases / "awkward" / name) == Graph(AWKWARD[name])


@pytest.mark.parametrize("edges", ["X Y @1,2\nZ%20a X lung cancer", "0 1 0 0\n" + "0 0 0 0\n" * 2])
def test_dagittys_older_format(edges):
    edges += "1 0 1 0" * edges.startswith("0")
    graph = Graph(f"My study\nX E @0,-1.5\nY O\nlung cancer 1\nZ%20a AU @2,1\n\n{edges}\n")
    assert graph == Graph('X -> Y; "Z a" -> {X "lung cancer"}; "Z a" [latent]')
    assert (graph.exposure, graph.outcome, graph.adjusted) == (("X",), ("Y",), ("Z a",))
    assert graph.positions == {"X": (0, -1.5), "Z a": (2, 1)}
    assert Graph("// step 1\nX\n\nY").nodes == ("X", "Y")


def test_pgmpys_roles_in_a_graph_and_in_its_files():
    source = nx.DiGraph([("U", "X"), ("U", "Y"), ("X", "Y")])
    roles = {"U": {"latents", "confounders"}, "X": {"exposures"}, "Y": {"outcomes"}}
    nx.set_node_attributes(source, roles, "roles")
    gml = "\n".join(nx.generate_gml(source, stringizer=str))
    for form in source, gml, nx.nx_agraph.to_agraph(source).string():
        graph = Graph(form)
        assert (graph, graph.exposure, graph.outcome) == (Graph(CONFOUNDED), ("X",), ("Y",))


@pytest.mark.parametrize("mark", [{"type": "bidirected"}, {"description": "U"}])
def test_the_paired_edges_of_pgmpy_and_causaleffect(mark):
    source = nx.MultiDiGraph([("X", "Y", {}), ("X", "Y", mark), ("Y", "X", mark)])
    gml = "\n".join(nx.generate_gml(source)).replace("multigraph 1", "")
    for form in source, gml, nx.nx_agraph.to_agraph(source).string():
        assert Graph(form) == Graph("X -> Y; X <-> Y")


def test_igraph_numbers_its_nodes_and_keeps_their_names_apart():
    gml = """Creator "igraph version 1.0.0"\nVersion 1\ngraph\n[ directed 1
        node [ id 0 name "é&amp;" label "caption" latent 1 ] node [ id 1 name "Y" latent 0 ]
        edge [ source 0 target 1 ] ]"""
    dot = '/* Created by igraph */\ndigraph { 0 [name="é&" latent=1]; 1 [name=Y]; 0 -> 1 }'
    source = nx.DiGraph([(0, 1)])
    source.add_nodes_from([(0, {"name": "é&", "latent": True}), (1, {"name": "Y", "latent": None})])
    for form in gml, dot, source:
        assert Graph(form) == Graph('"é&" -> Y; "é&" [latent]')
    with pytest.raises(GraphError, match="Y is declared twice"):
        Graph(dot.replace('"é&"', "Y"))


@pytest.mark.parametrize(
    ("arrows", "expected"),
    [
        ('targetArrow "standard"', "X -> Y"),
        ('sourceArrow "standard"', "X <- Y"),
        ('sourceArrow "standard" targetArrow "standard"', "X <-> Y"),
    ],
)
def test_yeds_arrowheads(arrows, expected):
    nodes = 'node [ id 0 label "X" ] node [ id 1 label "Y" ]'
    edge = f"edge [ source 0 target 1 graphics [ {arrows} ] ]"
    assert Graph(f"graph [ directed 1 {nodes} {edge} ]") == Graph(expected)


def test_dowhys_unobserved_confounders():
    name = "Unobserved Confounders"
    assert Graph(f'digraph {{ "{name}" -> X }}').latent == (name,)
    assert Graph(nx.DiGraph([(name, "X")])).latent == (name,)
    assert Graph(f'digraph {{ U [observed=yes, label="{name}"] }}').latent == ()
    assert Graph(f'dag {{ "{name}" -> X }}').latent == ()


def test_tetrads_names_and_brackets():
    graph = Graph(
        "Graph Nodes:\nweight, kg;Y [mm];[S];(a U)\n\nGraph Edges:\n"
        "1. weight, kg --> Y [mm]\n2. a U --> weight, kg dd nl\n3. S <-- a U [S <-- a U]:1.0;"
    )
    assert graph.directed == (("weight, kg", "Y [mm]"), ("a U", "weight, kg"), ("a U", "S"))
    assert (graph.latent, graph.selected) == (("a U",), ("S",))
    assert Graph("Graph Nodes:\nX Y\nGraph Edges:\n1. X --> Y") == Graph("X -> Y")


def test_positions_are_plain_decimals():
    graph = Graph(Diagram("AB", positions={"A": (1e-17, 0.5), "B": (-1e22, -2.5e-7)}))
    for text in graph.to_dagitty(), graph.to_dot():
        assert len(re.findall(r'pos="-?[0-9.]+,-?[0-9.]+"', text)) == 2
        assert Graph(text).positions == graph.positions


def test_a_backslash_is_written_as_it_was_read():
    graph = Graph(r'digraph { "Blood\npressure" -> "a\\b" }')
    assert graph.nodes == (r"Blood\npressure", r"a\\b")
    assert r'"Blood\npressure" -> "a\\b"' in graph.to_dot()
    assert r'"Blood\npressure"' in graph.to_dagitty()


def random_dot(rng, depth=0):
    """Statements whose edges lead from ABC to XYZ."""

    def end(letters):
        names = " ".join(rng.sample(letters, rng.randint(1, 2)))
        return rng.choice([names[0], f"{{{names}}}", f"subgraph {letters} {{{names}}}"])

    statements = []
    for _ in range(rng.randint(1, 5)):
        node = rng.choice(["[latent=true]", "[latent=false]", '[latent=""]'])
        edge = rng.choice(["[dir=both]", "[dir=forward]", '[dir=""]', "[color=red]"])
        arrow = f"{end('ABC')} -> {end('XYZ')}"
        choices = [f"node {node}", f"edge {edge}", f"{rng.choice('ABCXYZ')} {node}", arrow]
        choices += [f"{arrow} {edge}"] * 2
        if depth < 2:
            choices.append(f"subgraph {rng.choice('st')} {{ {random_dot(rng, depth + 1)} }}")
        statements.append(rng.choice(choices))
    return "; ".join(statements)


def test_dot_is_read_as_graphviz_reads_it():
    pygraphviz = pytest.importorskip("pygraphviz")
    rng = random.Random(0)
    for _ in range(500):
        text = f"{rng.choice(['', 'strict '])}digraph {{ {random_dot(rng)} }}"
        theirs = pygraphviz.AGraph(string=text)
        both = [edge.attr["dir"] == "both" for edge in theirs.edges()]
        edges = [tuple(map(str, edge)) for edge in theirs.edges()]
        expected = Diagram(
            map(str, theirs.nodes()),
            [edge for edge, is_both in zip(edges, both, strict=True) if not is_both],
            [edge for edge, is_both in zip(edges, both, strict=True) if is_both],
            {"latent": [str(node) for node in theirs.nodes() if node.attr["latent"] == "true"]},
        )
        assert Graph(text) == expected, text


def test_a_key_names_an_edge():
    text = "digraph { A -> B [key=k]; A -> B [key=k, dir=both]; B -> C [key=k] }"
    assert Graph(text) == Graph("A <-> B -> C")


@pytest.mark.parametrize(
    "mark", ["type=latent", 'status="Unobserved"', "measured=false", "unmeasured=true"]
)
def test_other_ways_to_call_a_node_latent(mark):
    assert Graph(f"digraph {{ U [{mark}]; X [type=exposure]; U -> X }}").latent == ("U",)


def test_attributes_after_a_list_of_nodes():
    graph = Graph("digraph { W; T [shape=box], U, V [latent=true]; X; Y, Z; U -> X }")
    assert graph.latent == ("U", "V")
    with pytest.raises(GraphError, match=r"write \{A B\} \[mark\]"):
        Graph("dag { U, V [latent] U -> X }")
    assert Graph("dag { {U V} [latent] U -> X }").latent == ("U", "V")


@pytest.mark.parametrize(
    ("text", "message"),
    [("dag { X' -> Y' }", "needs double quotes"), ("from;to\nX;Y\nY;Z\n", "list of pairs")],
)
def test_text_whose_edges_would_be_lost_is_refused(text, message):
    with pytest.raises(CausalsymError, match=message):
        Graph(text)


@pytest.mark.parametrize(
    "mark", ['nodetype "latent"', "islatent 1", "is_observed 0", "observable 0"]
)
def test_igraph_drops_the_underscores_from_attributes(mark):
    text = f"""Creator "igraph version 1.0.0"
    graph [ directed 1 node [ id 0 name "U" {mark} ] node [ id 1 name "X" ] node [ id 2 name "Y" ]
    edge [ source 0 target 1 ] edge [ source 1 target 2 edgetype "bidirected" ] ]"""
    assert Graph(text) == Graph("U -> X <-> Y; U [latent]")


def test_a_boolean_mark_in_networkx_is_read_or_refused():
    source = nx.DiGraph([("U", "X")])
    source.nodes["U"]["is_latent"] = True
    assert Graph(source).latent == ("U",)
    source.nodes["X"]["latnet"] = True
    with pytest.raises(GraphError, match="did you mean latent"):
        Graph(source)


def test_dowhys_name_counts_in_an_html_label():
    assert Graph("digraph { U [label=<Unobserved Confounders>]; U -> X }").latent == ("U",)


@pytest.mark.parametrize(
    ("key", "default"),
    [
        ("edge", {"dir": "both"}),
        ("edge", {"dir": "back"}),
        ("node", {"observed": "no"}),
        ("node_default", {"latent": True}),
    ],
)
def test_a_default_that_networkx_keeps_beside_the_graph_is_not_skipped(key, default):
    source = nx.DiGraph([("X", "Y")], **{key: default})
    with pytest.raises(GraphError, match="does not record whether it holds for X"):
        Graph(source)


def test_defaults_that_change_nothing_are_read():
    defaults = {"node": {"observed": "yes", "label": r"\N"}, "edge": {"dir": "forward"}}
    source = nx.DiGraph([("U", "X"), ("U", "Y"), ("X", "Y")], **defaults)
    source.nodes["U"]["observed"] = "no"
    assert Graph(source) == Graph(CONFOUNDED)


@pytest.mark.parametrize(
    ("marks", "latent"),
    [
        ('"U" [style=filled,shape=point]; "X" [shape="ellipse"];', {"U"}),
        ("U [shape=point, observed=yes];", set()),
        ('U [shape=point, xlabel="U"];', set()),
        ("node [shape=point];", set()),
    ],
)
def test_pyagrums_points_are_latent(marks, latent):
    graph = Graph(f"digraph {{ {marks} U -> X; U -> Y; X -> Y }}")
    assert set(graph.nodes) - set(graph.observed) == latent
