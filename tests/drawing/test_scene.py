import random
from itertools import combinations

import pytest

from causalsym.drawing import routing
from causalsym.drawing.geometry import BoxIndex, samples
from causalsym.drawing.highlight import Highlight, Mark, along, cuts
from causalsym.drawing.scene import compose
from causalsym.formats.reading import read_file, read_text
from causalsym.language.diagram import Diagram
from tests.generators import random_graph


def scene_of(graph, *marks):
    return compose(graph, Highlight(marks), {})


def boxes_of(scene):
    return {figure.name: figure.box for figure in scene.figures if figure.lines}


def assert_legible(graph):
    scene = scene_of(graph)
    boxes = boxes_of(scene)
    assert list(boxes) == list(graph.nodes)
    for a, b in combinations(boxes.values(), 2):
        apart, room = a.centre - b.centre, (a.size + b.size) / 2
        assert abs(apart.real) > room.real + 15 or abs(apart.imag) > room.imag + 15
    assert sorted(a.ends for a in scene.arrows if not a.confounding) == sorted(graph.directed)
    assert sorted(a.ends for a in scene.arrows if a.confounding) == sorted(graph.bidirected)
    for arrow in scene.arrows:
        source, target = (boxes[name] for name in arrow.ends)
        assert source.distance(arrow.curve[0]) == pytest.approx(1.5, abs=0.1)
        assert target.distance(arrow.curve[-1]) == pytest.approx(1.5, abs=0.1)
        others = [box for name, box in boxes.items() if name not in arrow.ends]
        assert all(box.distance(p) > 0 for p in samples(arrow.curve) for box in others), arrow.ends


@pytest.mark.parametrize("pattern", ["*.dag", "*.dot", "*.gml", "*alarm*", "*sachs*"])
def test_in_real_studies_no_labels_collide_and_no_edge_crosses_a_node(cases, pattern):
    files = sorted((cases / "graphs").glob(pattern))
    assert files
    for file in files:
        assert_legible(read_file(file))


def test_in_random_graphs_no_labels_collide_and_no_edge_crosses_a_node():
    rng = random.Random(0)
    for _ in range(60):
        assert_legible(random_graph(rng, rng.randint(2, 8)))


def test_positions_are_only_stretched(cases):
    graph = read_file(cases / "graphs" / "paper_atelectasis_mediation_1.dag")
    boxes = boxes_of(scene_of(graph))
    for axis, part in enumerate(["real", "imag"]):
        stretches = [
            getattr(boxes[a].centre - boxes[b].centre, part)
            / (graph.positions[a][axis] - graph.positions[b][axis])
            for a, b in combinations(graph.nodes, 2)
        ]
        assert stretches[0] > 0
        assert stretches == pytest.approx([stretches[0]] * len(stretches))


@pytest.mark.parametrize(
    "positions",
    [
        {"A": (0, 0), "B": (1, 0), "C": (1, 0), "D": (2, 1)},
        {"A": (0, 0), "B": (1e-9, 0), "C": (1, 0), "D": (2, 1)},
        {"A": (0, 0), "B": (1, 0)},
        {"A": (0, 0), "B": (0, 1e-300), "C": (0, 2e-300), "D": (0, 3e-300)},
        {"A": (0, 0), "B": (1, 0), "C": (float("nan"), 0), "D": (-1e308, 1e308)},
        dict.fromkeys("ABCD", (0, 0)),
    ],
)
def test_odd_positions_still_give_a_small_clear_picture(positions):
    graph = Diagram("ABCD", [("A", "B"), ("B", "C"), ("C", "D")], positions=positions)
    assert_legible(graph)
    low, high = scene_of(graph).bounds()
    assert abs(high - low) < 600


def test_an_arrow_and_an_arc_between_the_same_nodes_stay_apart():
    arrow, arc = scene_of(read_text("X -> Y; X <-> Y")).arrows
    middles = [(points := list(samples(a.curve)))[len(points) // 2] for a in (arrow, arc)]
    assert abs(middles[0] - middles[1]) > 15


def test_marks_reach_their_nodes_and_edges_and_the_legend():
    graph = read_text("X -> Z -> Y; Z -> W -> Y; X <-> Y; U [latent]; U -> W")
    scene = scene_of(
        graph,
        along("heavy", "one", ["XZY"]),
        along("double", "other", ["XZW"]),
        Mark("boxed", "given", ("W",)),
        Mark("heavy", "nothing to show"),
        cuts(graph, "X", "W"),
    )
    assert {a.ends: a.style for a in scene.arrows if a.ends} == {
        ("Z", "Y"): "heavy",
        ("Z", "W"): "double",
        ("X", "Y"): "cut",
        ("W", "Y"): "cut",
        ("U", "W"): "faint",
    }
    boxes = boxes_of(scene)
    shared = [a for a in scene.arrows if not a.ends and boxes["Z"].distance(a.curve[-1]) < 2]
    assert sorted(arrow.style for arrow in shared) == ["double", "heavy"]
    assert [name for name, box in boxes.items() if not box.radius] == ["W"]
    assert [f.name for f in scene.figures if f.hollow and f.lines] == ["U"]
    legend = ["one", "other", "given", "cut edge", "hidden common cause", "latent variable"]
    assert [caption.text for caption in scene.captions] == legend


def test_a_long_name_breaks_at_its_underscores():
    (figure,) = scene_of(Diagram(["previous_bookings_not_canceled"])).figures
    assert figure.lines == ["previous_bookings_not_", "canceled"]


def test_past_the_budget_edges_take_little_work_and_still_avoid_nodes(monkeypatch):
    rng, names = random.Random(0), [f"V{i}" for i in range(16)]
    graph = Diagram(names, [edge for edge in combinations(names, 2) if rng.random() < 0.5])
    looked_at, near = [], BoxIndex.near
    monkeypatch.setattr(BoxIndex, "near", lambda *given: looked_at.append(1) or near(*given))
    scene_of(graph)
    in_full = len(looked_at)
    looked_at.clear()
    monkeypatch.setattr(routing, "POINTS", 0)
    assert_legible(graph)
    assert len(looked_at) < min(in_full / 3, 100 * len(graph.directed))
