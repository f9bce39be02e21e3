"""The search for two models that agree on marginal, conditional, selected or incomplete tables.

A *table* is a distribution that the analyst has. Full tables would tell these models apart.
`search` runs the other modules: `cutting` reduces the graph to the edges that prevent a formula,
`networks` draws a small model of those, and `changes` alters it in ways that no table shows. Where
the edges form long paths, `masks` and `signals` build the models in the whole graph.
"""
