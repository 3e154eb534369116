# One round trip between two clocks. Times are seconds on each node's own ROS clock.
string asker
string responder                # empty in the question
float64 sent                    # asker's clock
float64 received                # responder's clock
float64 replied                 # responder's clock
