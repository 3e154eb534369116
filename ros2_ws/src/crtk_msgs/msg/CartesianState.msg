std_msgs/Header header
geometry_msgs/Pose pose
std_msgs/Bool pose_is_valid
geometry_msgs/Twist twist
std_msgs/Bool twist_is_valid
geometry_msgs/Wrench wrench
std_msgs/Bool wrench_is_valid
