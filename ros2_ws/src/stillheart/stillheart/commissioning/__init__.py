"""Checks and calibration of a live system."""
