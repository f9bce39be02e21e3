"""The search for two models that prove a query is not identifiable from full tables.

A *table* is a distribution that the analyst has, observed or experimental. `search` runs the other
modules. An *instance* gives the question levels and values, and a *scene* is an instance in a
subgraph. An *obstacle* is a counterfactual event there whose probability the tables do not fix. A
*design* picks an obstacle and its *gadgets*: changes to the mechanisms that alter its probability
and leave the tables as they are. `assembly` writes a design out as two models.
"""
