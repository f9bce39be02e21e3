"""Symbolic causal identification in which every answer carries its proof."""
