"""Pairs of nodes that no set separates, found for all nodes at once.

No set separates two nodes that an *inducing path* joins: one on which every observed inner node is
a collider, and every collider is an ancestor of an end or of a selected node. Sets of nodes are
bit masks over topological ranks here.
"""

from causalsym.language.diagram import Diagram


def inseparable_masks(graph: Diagram) -> list[int]:
    """Return, for each rank, a mask of nodes that no observed set separates from that node.

    The selected nodes are always given. A mask lacks only nodes whose inducing paths all need
    colliders among the ancestors of the far end.
    """
    rank, selected = graph.rank, graph.roles["selected"]
    passable = graph.hidden.difference(selected)
    ancestors: list[int] = []
    links, parents = [], []
    for name, at in rank.items():
        above = 1 << at
        for parent in graph.parents[name]:
            above |= ancestors[rank[parent]]
        ancestors.append(above)
        # A latent confounds its children, so it counts as a member of their district.
        joined = {*graph.spouses[name], *passable.intersection(graph.parents[name])}
        joined.update(graph.children[name] if name in passable else ())
        links.append(sum(1 << rank[other] for other in joined))
        parents.append(sum(1 << rank[parent] for parent in graph.parents[name]))
    above_selection = 0
    for name in selected:
        above_selection |= ancestors[rank[name]]

    # Each node's district among its ancestors is a union of such districts of earlier nodes.
    districts = [1 << at for at in range(len(rank))]
    for at, above in enumerate(ancestors):
        while waiting := links[at] & (above | above_selection) & ~districts[at]:
            latest = waiting.bit_length() - 1
            districts[at] |= districts[latest]
            links[at] |= links[latest]
            parents[at] |= parents[latest]
    return [linked | above for linked, above in zip(links, parents, strict=True)]
