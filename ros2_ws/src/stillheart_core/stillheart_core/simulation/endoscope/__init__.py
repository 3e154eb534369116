"""A simulated stereo endoscope with exact truth. Only `model` can be imported without OpenCV."""
