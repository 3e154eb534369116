"""The control loop, and the parts that it shares with the bridge."""
