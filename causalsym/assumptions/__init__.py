"""Identification under stated assumptions, with a graph or with none.

The checker in `verification` searches for a proof that two given expressions are equal. Here only
the query is given, so these modules steer the checker's steps towards terms of the tables.

| Module | Job |
|---|---|
| `engine` | the stages, from the graph alone to two models |
| `terms` | one term, by assumed independences and consistency |
| `responses` | joint responses of one variable, by levels and by what holds in every unit |
| `equations` | solving an assumed equation for a term |
| `pairs` | two models that meet the assumptions and prove a "no" |
"""
