# The gesture from the stamp (a frame's capture time) until the next message's.
std_msgs/Header header
string label                    # such as G3
float32 confidence              # 0 to 1
bool searched                   # whether the tree search made this decision
