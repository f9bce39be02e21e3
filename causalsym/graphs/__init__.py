"""Reachability, separation, districts and projection."""
