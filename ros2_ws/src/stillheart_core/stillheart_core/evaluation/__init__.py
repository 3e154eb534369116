"""Metrics, protocols, studies and tuning."""
