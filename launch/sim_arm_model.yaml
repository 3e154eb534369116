# Written by `stillheart identify` from 14 s of an excitation. Lists are yaw, pitch, insertion.
dvrk_bridge:
  ros__parameters:
    format_version: 1
    arm_model:
      lag: [0.04738, 0.04268, 0.02942]
      inertia: [0.0004368, 0.0004313, 0.0]
      friction: [0.0004369, 0.0005389, 8.241e-05]
      delay: 0.01
