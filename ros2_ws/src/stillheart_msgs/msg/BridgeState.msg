# The bridge's heartbeat, at 50 Hz. Vectors are in the arm's frame (that of measured_cp), in SI units.
std_msgs/Header header
string source                   # differs for each bridge process
string state                    # waiting, shadow, engaging, engaged, stopping or stopped
string reason                   # why it stopped, or why it would refuse to engage
string mode                     # position or force

# What the controller is fed: the virtual tool in position mode, the measured one in force mode.
uint32 epoch                    # changes with the rest position; zero while there is none
float64[3] rest_position
float64[3] tool_position
float64[3] tool_velocity
float64[3] force

# The tip belongs at target + offset. It is measured_cp moved by tip_offset along the tool's z axis.
float64[3] offset               # the stand-off plus the surgeon's motion
float64[3] tissue_normal
float64 tip_offset
float64 tracking_error          # RMS distance of the tool to the measured target over about a second
bool alarm
float64 teleoperation_scale

# Where the watchdog retreats from and to if this message stops.
geometry_msgs/Pose pose
float64[3] retreat              # zero while the jaw holds tissue
