"""Attacks at equal numbers of target calls."""
