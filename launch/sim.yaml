# Where simulation and replay differ from the nodes' defaults, which are for a real arm.
dvrk_sim:
  ros__parameters:
    format_version: 1
    homed: true

dvrk_bridge:
  ros__parameters:
    format_version: 1
    target: {latency: 0.0}
    watch_time: 0.2
    ramp_time: 0.3
    gestures:
      set_scale: true
