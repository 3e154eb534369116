"""Replay: the inputs of a recorded run, fed to the same logic with a simulated arm."""
