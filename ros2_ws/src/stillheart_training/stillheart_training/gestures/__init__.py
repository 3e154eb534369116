"""Training and benchmarking of gesture models."""
