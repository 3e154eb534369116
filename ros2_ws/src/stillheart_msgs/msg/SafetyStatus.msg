# The figures behind the bridge's state, for displays and reports. Positions are in the arm's frame.
std_msgs/Header header
string arm
string detail                        # the measured value and the limit behind BridgeState.reason
SafetyCheck[] checks                 # every precondition for engaging; empty while the arm is commanded
geometry_msgs/Point target           # the last accepted target, m
float64 target_age                   # from its capture to its receipt, s
float64 stand_off                    # the present stand-off, m
float64 clearance                    # of the tip over the measured target, along the tissue normal, m
bool grasping
geometry_msgs/Point envelope_centre  # m
float64 envelope_height              # of the tissue envelope over its centre, along the tissue normal, m
float64 envelope_depth               # and under it, m
float64 envelope_radius              # across the normal, m; 0 until the envelope is learned
geometry_msgs/Transform registration  # from the frame of /stillheart/target to the arm's; identity without one
float64 target_latency               # the parameter target.latency, s; 0 if it is not stated
