"""Settings of the nodes, importable without ROS."""
