"""The ROS 2 nodes, bags, reports and command line of stillheart."""
