"""The operator's console: one page for a running graph or a recorded bag."""
