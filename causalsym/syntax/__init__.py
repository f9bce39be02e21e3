"""Parsers for queries, statements and derivation files."""
