# One tick of the compensation controller. The stamp is when the force begins; the frame is the arm's.
std_msgs/Header header
string source                   # differs for each controller process
uint32 epoch                    # the BridgeState.epoch that this command answers
geometry_msgs/Vector3 force     # N
geometry_msgs/Vector3 next_force # planned for 40 ms after the stamp; the same force if there is no plan
float64 valid_for               # s after the stamp; later the receiver coasts on the forecast
float64 forecast_step           # s between forecast points; the first is at the stamp
float64[] forecast              # x, y, z of each point in turn, m
float64[] forecast_sigma        # expected RMS 3-D error of each point, m; zero if unknown
float64 previous_latency        # s from the previous tick until its command was sent
