# What the stereo tracker knows beyond /stillheart/target. One message for each stereo pair, lost ones included.
# The stamp and the frame are those of the pose on /stillheart/target.
std_msgs/Header header
string status                      # idle (no target is selected), tracking, inferred (the point is occluded) or lost
uint32 selection                   # increases each time a target is selected
float64 confidence                 # 0 to 1
geometry_msgs/Point position       # m; valid unless status is idle or lost
float64[9] covariance              # of position, row-major, m^2
geometry_msgs/Vector3 normal       # unit vector out of the tissue
float64[] neighbours               # x, y, z of each neighbouring point, m; NaN for one that is not tracked
float64[2] pixel                   # u, v of the target in the left image
