"""Finite structural models in exact arithmetic."""
