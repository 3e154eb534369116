"""Closed loops and whole graphs on simulated time."""
