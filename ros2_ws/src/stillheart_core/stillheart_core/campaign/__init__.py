"""The safety campaign: faults injected into the offline graph, over hearts, trackers and controllers."""
