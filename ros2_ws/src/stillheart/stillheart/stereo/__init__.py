"""Recorded stereo video: its readers, and offline tracking."""
