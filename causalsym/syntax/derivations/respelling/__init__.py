"""Rewriting the notation of some authors, and of old files, before the text is parsed.

| Module | Job |
|---|---|
| `dialects` | reads Tsiatis's `Y^*(1)`, Abadie's `Y^0(1)` and Manski's `y(t)` |
| `cases`, `ranges`, `panels` | rewrite `cases`, quantifiers and the index of `Y_{it}` |
| `first_version` | keeps the meaning that format version 1 gave to `T=A` |
"""
