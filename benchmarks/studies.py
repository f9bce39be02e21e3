"""Graphs of the shapes that people draw, at any size, each with the questions asked of it."""

import random
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import combinations, pairwise
from pathlib import Path

import causalsym as cs
from causalsym.language.diagram import reach

EFFECT, DIRECT = "TE(X=1, X=0; Y)", "NDE(X=1, X=0; Y; M)"
SHARE = f"NIE(X=1, X=0; Y; M) / {EFFECT}"
TREATED, NECESSITY = "ETT(X=1, X=0; Y)", "PN(X=1, X=0; Y=1, Y=0)"
CONTROLLED, DRAWN = "CDE(X=1, X=0; Y; M=1)", ("IDE(X=1, X=0; Y; M)", "IIE(X=1, X=0; Y; M)")
HINDSIGHT = "E[Y_<X=1> | X=0, Y=0]"


@dataclass(frozen=True)
class Study:
    graph: str
    queries: tuple[str, ...]
    options: dict = field(default_factory=dict)
    """Further arguments of `identify`."""
    exposure: str = "X"
    outcome: str = "Y"


def _names(letter: str, count: int) -> list[str]:
    return [f"{letter}{number}" for number in range(1, count + 1)]


def _baseline(size: int, rng: random.Random, targets: str = "X M Y") -> str:
    """Covariates that cause every target, each with up to two earlier ones as parents."""
    names = _names("L", size)
    among = [
        f"{parent} -> {name}"
        for at, name in enumerate(names)
        for parent in rng.sample(names[:at], min(at, rng.randint(0, 2)))
    ]
    return "; ".join([f"{{{' '.join(names)}}} -> {{{targets}}}", *among])


def covariates(size: int, rng: random.Random) -> Study:
    graph = f"{_baseline(size - 3, rng)}; X -> M -> Y; X -> Y"
    return Study(graph, (EFFECT, DIRECT, SHARE, TREATED))


def recanting(size: int, rng: random.Random) -> Study:
    """The exposure causes a confounder of the mediator, so natural effects have no formula."""
    graph = f"{_baseline(size - 4, rng, 'X W M Y')}; X -> {{W M Y}}; W -> {{M Y}}; M -> Y"
    return Study(graph, (DIRECT, SHARE))


def interventional(size: int, rng: random.Random) -> Study:
    """The effects that keep a formula when the exposure causes a confounder of the mediator."""
    return Study(recanting(size, rng).graph, (CONTROLLED, *DRAWN))


def layered(size: int, rng: random.Random) -> Study:
    """Baseline covariates that each cause some of the later variables, and a few hidden causes."""
    names = _names("L", size - 4)
    edges = [f"{a} -> {b}" for a, b in combinations(names, 2) if rng.random() < 3 / size]
    edges += [f"{name} -> {target}" for name in names for target in "XWMY" if rng.random() < 0.35]
    hidden = [" <-> ".join(rng.sample(names, 2)) for _ in range(3)]
    hidden += [f"{rng.choice(names)} <-> {target}" for target in rng.sample("XWMY", 2)]
    graph = "; ".join([*names, *edges, *hidden, "X -> {W M} -> Y; X -> Y"])
    return Study(graph, (EFFECT, DIRECT, SHARE, TREATED, *DRAWN))


def conditional(size: int, rng: random.Random) -> Study:
    """Counterfactuals given what was seen of the covariates, the mediator or the outcome."""
    graph = f"{_baseline(size - 3, rng)}; X -> M -> Y; X -> Y"
    queries = ("E[Y_<X=1> | X=0, L1=1]", "E[Y_<X=1> | X=0, M=0]", "NDE(X=1, X=0; Y; M | L1=1)")
    return Study(graph, (*queries, HINDSIGHT, NECESSITY))


def front_door(size: int, rng: random.Random) -> Study:
    graph = f"{_baseline(size - 3, rng)}; X -> M -> Y; X <-> Y"
    return Study(graph, (EFFECT, TREATED))


def instrument(size: int, rng: random.Random) -> Study:
    graph = f"{_baseline(size - 3, rng, 'Z X Y')}; Z -> X -> Y; X <-> Y"
    return Study(graph, (EFFECT, TREATED))


def waves(size: int, rng: random.Random) -> Study:
    """Each variable depends on the last few before it, and the outcome on all."""
    count = size // 2
    order = [
        name for pair in zip(_names("L", count), _names("A", count), strict=True) for name in pair
    ]
    order, memory = order[1 - size % 2 :], rng.randint(2, 4)
    edges = [f"{a} -> {b}" for at, b in enumerate(order) for a in order[max(0, at - memory) : at]]
    plan = ", ".join(f"{name}=1" for name in _names("A", count))
    graph = "; ".join([*edges, f"{{{' '.join(order)}}} -> Y"])
    return Study(graph, (f"E[Y | do({plan})]",), exposure="A1")


def mediators(size: int, rng: random.Random) -> Study:
    """Half of the neighbours among them are joined."""
    names = _names("M", size - 3)
    edges = [f"{a} -> {b}" for a, b in pairwise(names) if rng.random() < 0.5]
    graph = "; ".join([f"L -> {{X Y}}; X -> {{{' '.join(names)}}} -> Y; X -> Y", *edges])
    paths = [f"PSE(X=1, X=0; Y; X -> {name} -> Y)" for name in (names[0], names[-1])]
    return Study(graph, ("NIE(X=1, X=0; Y)", *paths))


def latents(size: int, rng: random.Random) -> Study:
    """Two parents each, and as many hidden common causes as nodes."""
    names = _names("V", size)
    names[size // 3], names[size // 3 + 1], names[-1] = "X", "M", "Y"
    edges = [
        f"{parent} -> {name}"
        for at, name in enumerate(names)
        for parent in rng.sample(names[max(0, at - 8) : at], min(at, 2))
    ]
    hidden = [" <-> ".join(rng.sample(names, 2)) for _ in names]
    graph = "; ".join(dict.fromkeys([*edges, *hidden, "X -> M", "M -> Y", "X -> Y"]))
    return Study(graph, (EFFECT, DIRECT, TREATED))


def districts(size: int, rng: random.Random) -> Study:
    """A chain whose odd and even nodes form two districts."""
    names = ["X", *_names("V", size - 2), "Y"]
    hidden = [f"{a} <-> {b}" for a, b in zip(names, names[2:], strict=False)]
    return Study("; ".join([" -> ".join(names), *hidden]), (EFFECT,))


def dense(size: int, rng: random.Random) -> Study:
    names = _names("V", size)
    names[size // 3], names[size // 2], names[-1] = "X", "M", "Y"
    edges = [f"{a} -> {b}" for a, b in combinations(names, 2) if rng.random() < 12 / (size + 12)]
    graph = "; ".join(dict.fromkeys([*edges, "X -> M", "M -> Y", "X -> Y"]))
    return Study(graph, (EFFECT, DIRECT, "NDE(X=1, X=0; Y)"))


def levels(size: int, rng: random.Random) -> Study:
    """Here the size is a number of levels."""
    declared = {"X": 2, "W": size, "M": rng.randint(2, 4), "Y": size}
    graph = "X -> {W M Y}; W -> {M Y}; M -> Y"
    queries = (EFFECT, DIRECT, "P(Y_<X=1>=1, Y_<X=0>=0)", HINDSIGHT)
    return Study(graph, queries, {"levels": declared})


def graded(size: int, rng: random.Random) -> Study:
    """A few variables have 3 to 10 declared levels."""
    graph = f"{_baseline(size - 4, rng)}; X -> {{W M}} -> Y; W -> M; X <-> Y"
    declared = {name: rng.randint(3, 10) for name in rng.sample(["X", "W", "M", "Y", "L1"], 4)}
    return Study(graph, (EFFECT, DIRECT, SHARE, DRAWN[0], HINDSIGHT), {"levels": declared})


def selected(size: int, rng: random.Random) -> Study:
    names = _names("L", size - 4)
    graph = f"{_baseline(size - 4, rng)}; X -> M -> Y; X -> Y; {{X {' '.join(names[::2])}}} -> S"
    tables = [f"P({', '.join(names)}, X, M, Y | S=1)", f"P({', '.join(names)})"]
    return Study(graph, (EFFECT, DIRECT, TREATED), {"available": tables})


def gaps(size: int, rng: random.Random) -> Study:
    """A fifth of the covariates have gaps, which depend on one that has none."""
    names = _names("L", (size - 3) * 5 // 6)
    partial = rng.sample(names[1:], size - 3 - len(names))
    causes = "; ".join(f"L1 -> R{name}" for name in partial)
    graph = f"{_baseline(len(names), rng)}; X -> M -> Y; X -> Y; {causes}"
    return Study(graph, (EFFECT, DIRECT), {"missing": {name: f"R{name}" for name in partial}})


SHAPES: dict[str, Callable[[int, random.Random], Study]] = {
    shape.__name__.replace("_", "-"): shape
    for shape in (
        *(covariates, recanting, interventional, layered, conditional, front_door, instrument),
        *(waves, mediators, latents, districts, dense, levels, graded, selected, gaps),
    )
}


def published(folder: Path) -> Iterator[tuple[str, Study]]:
    """Without marks, the outcome has the most ancestors, and the exposure is a parent of it."""
    for path in sorted(folder.glob("graphs/*")):
        try:
            graph = cs.Graph.read(path).with_marks(selected=())
        except cs.CausalsymError:
            continue
        deepest = max(graph.observed, key=lambda name: len(reach(graph.parents, [name])))
        [outcome, *_] = graph.outcome or [deepest]
        [exposure, *_] = graph.exposure or [
            v for v in graph.observed if v in graph.parents[outcome]
        ]
        effect = f'("{exposure}"=1, "{exposure}"=0; "{outcome}")'
        queries = tuple(f"{name}{effect}" for name in ("TE", "NDE", "ETT"))
        yield path.name, Study(graph.to_dagitty(), queries, {}, exposure, outcome)
