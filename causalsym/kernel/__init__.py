"""Replays derivations."""
