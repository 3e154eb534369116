"""Gesture labelling, benchmarks and plots."""
