geometry_msgs/Vector3 p
geometry_msgs/Vector3 d
geometry_msgs/Vector3 bias
geometry_msgs/Vector3 deadband
