"""Gesture recognition after Gao et al.: frames to features, and features to gestures by gated tree search."""
