# One frame's features, stamped with the frame's capture time.
std_msgs/Header header
float32[] values
