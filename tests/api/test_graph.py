import pickle

import networkx as nx
import numpy as np
import pytest

from causalsym.api.graph import Graph, as_graph
from causalsym.errors import CausalsymError

GRAPH = Graph("X -> Z -> Y; X -> Y; Z <-> Y; smoking -> X; X [exposure]")


def test_mutilation_cuts_confounding_only_on_the_way_in():
    assert GRAPH.mutilate(cut_in=["Z"]) == Graph("Z -> Y; smoking -> X -> Y")
    assert GRAPH.mutilate(cut_out="Z") == Graph("smoking -> X -> {Y Z}; Z <-> Y")
    assert GRAPH.mutilate(cut_out="Z").exposure == ("X",)


def test_projection_hides_the_latents_by_default():
    graph = Graph("X -> U -> {Y Z}; U [latent]")
    assert graph.project() == Graph("X -> {Y Z}; Y <-> Z")
    assert graph.project(["Y", "Z"]) == Graph("Y <-> Z")


def test_a_separation_explains_itself():
    blocked = GRAPH.separated("smoking", ["Y", "Z"], given="X")
    assert blocked
    assert blocked.path is None
    assert "smoking ⫫ Y, Z | X" in str(blocked)
    opened = GRAPH.separated(["X"], ["Y"], given=["Z"], cut_in=["smoking"], cut_out=["Z"])
    assert not opened
    assert str(opened).endswith("the path X -> Y is open.")
    assert (opened.statement.cut_out, opened.graph) == (("Z",), GRAPH)


def test_the_numbers_of_a_networkx_graph_name_its_nodes():
    graph = Graph(nx.DiGraph([(0, 1), (1, 2)]))
    assert graph.separated(0, np.array([2]), given={1})
    path = graph.separated(np.array(["0"]), [2], given=None).path
    assert (repr(list(path)), len(path), path[-1]) == ("['0', '1', '2']", 3, "2")
    assert graph.mutilate(cut_in=[1], cut_out=None) == Graph("0; 1 -> 2")
    assert 2 in graph and "3" not in graph


def test_front_door_set():
    assert Graph("X -> M -> Y; X <-> Y").front_door_set("X", "Y") == ("M",)
    assert GRAPH.front_door_set(outcome="Y") is None


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: GRAPH.separated(["X"], ["smokng"]), "did you mean smoking"),
        (lambda: GRAPH.separated(["X"], ["Y"], given=["Y"]), "Y is in both right and given"),
        (lambda: GRAPH.separated(["X", "Y"], ["Y"]), "Y is in both left and right"),
        (lambda: GRAPH.separated("XZ", "Y"), "no variable XZ"),
        (lambda: GRAPH.separated([], "Y"), "left names no variable"),
        (lambda: GRAPH.separated("X", "Y", given=1.5), "given takes names as text, not 1.5"),
        (lambda: GRAPH.separated(np.array("X"), "Y"), "left takes names as text"),
        (lambda: GRAPH.mutilate(cut_in=[["X"]]), "cut_in takes names"),
        (lambda: GRAPH.with_marks(latents="X"), "did you mean latent"),
        (lambda: GRAPH.with_marks(selected="Z").project(["X", "Y"]), "Z is marked selected"),
        (lambda: GRAPH.independences(per_pair=0), "per_pair"),
        (lambda: Graph(None), "not NoneType"),
        (lambda: Graph.read(0), "path of a graph file"),
    ],
)
def test_bad_arguments(call, message):
    with pytest.raises(CausalsymError, match=message):
        call()


def test_a_graph_prints_pickles_and_converts(tmp_path):
    assert repr(GRAPH) == "Graph('X -> Z -> Y; X -> Y; smoking -> X; Z <-> Y')"
    assert (
        repr(Graph(" -> ".join(map(str, range(2000))))) == "<Graph of 2,000 nodes and 1,999 edges>"
    )
    assert pickle.loads(pickle.dumps(GRAPH)) == GRAPH
    assert as_graph(GRAPH) is GRAPH
    (tmp_path / "g.dag").write_text(GRAPH.to_dagitty())
    assert as_graph(tmp_path / "g.dag").exposure == ("X",)
