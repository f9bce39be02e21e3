"""Bounds on queries that are not identified."""
