"""Front-door sets, in linear time.

Z is a front-door set for X and Y when
1. it intercepts every directed path from X to Y,
2. no back-door path from X to Z is open, and
3. X blocks every back-door path from Z to Y.

Under the second condition no walk from Z has a collider that X opens, so every search here only
climbs from its start to ancestors, and then descends.
"""

from collections.abc import Iterable

from causalsym.language.diagram import Diagram, reach


def front_door_set(
    graph: Diagram, treatments: Iterable[str], outcomes: Iterable[str]
) -> list[str] | None:
    """Return a minimal front-door set in topological order, or None if there is none.

    The set is empty if the treatments do not cause the outcomes.
    """
    treatments, outcomes = set(treatments), set(outcomes)
    causes = reach(graph.parents, treatments)
    causes.update([other for node in causes for other in graph.spouses[node]])
    confounded = reach(graph.children, causes - treatments, avoiding=treatments)
    region = reach(graph.parents, outcomes, avoiding=treatments)
    candidates = region - confounded - outcomes - graph.hidden
    doors = _nearest_valid_mediators(graph, outcomes, region, candidates)

    # Each of `doors` has a directed path to Y that meets no other. So the set needs those that X
    # reaches first, and then each one that an open back-door path joins to a member.
    after_treatment = reach(graph.children, treatments, avoiding=doors)
    if not after_treatment.isdisjoint(outcomes):
        return None
    taken = {door for door in doors if not after_treatment.isdisjoint(graph.parents[door])}
    # Written out, since `walk` on states makes the whole search three times as slow.
    rising, risen, fallen = list(taken), set(taken), set()
    for node in rising:
        reached = list(graph.parents[node])
        falling = [*graph.spouses[node], *(() if node in doors else graph.children[node])]
        for other in falling:
            if other in doors:
                reached.append(other)
            elif other in region and other not in fallen:
                fallen.add(other)
                falling += graph.children[other]
        for other in reached:
            if other in region and other not in risen:
                risen.add(other)
                rising.append(other)
    return graph.ordered(risen & doors)


def _nearest_valid_mediators(
    graph: Diagram, outcomes: set[str], region: set[str], candidates: set[str]
) -> set[str]:
    """Return the `candidates` nearest to the outcomes that together meet the third condition.

    The search climbs from the outcomes, within their ancestors `region`, and stops at candidates. A
    candidate that a descent reaches has an open back-door path to an outcome, so it is dropped and
    the climb goes on through it, which `walk` cannot do.
    """
    rising, risen, fallen = list(outcomes), set(outcomes), set()
    doors: set[str] = set()
    for node in rising:
        for parent in graph.parents[node]:
            if parent in region and parent not in risen:
                risen.add(parent)
                if parent in candidates and parent not in fallen:
                    doors.add(parent)
                else:
                    rising.append(parent)
        falling = [*graph.spouses[node], *graph.children[node]]
        for other in falling:
            if other in region and other not in fallen:
                fallen.add(other)
                falling += graph.children[other]
                if other in doors:
                    doors.remove(other)
                    rising.append(other)
    return doors
