"""The description of the graph, its parameters, and the two launchers that start it."""
