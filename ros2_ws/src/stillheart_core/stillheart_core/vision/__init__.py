"""Stereo tissue tracking on OpenCV and NumPy."""
