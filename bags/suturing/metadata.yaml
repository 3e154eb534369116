rosbag2_bagfile_information:
  version: 8
  storage_identifier: mcap
  starting_time:
    nanoseconds_since_epoch: 1800000000000000000
  duration:
    nanoseconds: 20000000000
  message_count: 3402
  topics_with_message_count:
  - topic_metadata:
      name: /stillheart/truth
      type: geometry_msgs/msg/PoseStamped
      serialization_format: cdr
      offered_qos_profiles: "- history: 1\n  depth: 100\n  reliability: 1\n  durability:
        2\n  deadline:\n    sec: 9223372036\n    nsec: 854775807\n  lifespan:\n    sec:
        9223372036\n    nsec: 854775807\n  liveliness_lease_duration:\n    sec: 9223372036\n
        \   nsec: 854775807\n  liveliness: 1\n  avoid_ros_namespace_conventions: false\n"
      type_description_hash: RIHS01_10f3786d7d40fd2b54367835614bff85d4ad3b5dab62bf8bca0cc232d73b4cd8
    message_count: 500
  - topic_metadata:
      name: /stillheart/target
      type: geometry_msgs/msg/PoseStamped
      serialization_format: cdr
      offered_qos_profiles: "- history: 1\n  depth: 100\n  reliability: 1\n  durability:
        2\n  deadline:\n    sec: 9223372036\n    nsec: 854775807\n  lifespan:\n    sec:
        9223372036\n    nsec: 854775807\n  liveliness_lease_duration:\n    sec: 9223372036\n
        \   nsec: 854775807\n  liveliness: 1\n  avoid_ros_namespace_conventions: false\n"
      type_description_hash: RIHS01_10f3786d7d40fd2b54367835614bff85d4ad3b5dab62bf8bca0cc232d73b4cd8
    message_count: 500
  - topic_metadata:
      name: /stillheart/image/compressed
      type: sensor_msgs/msg/CompressedImage
      serialization_format: cdr
      offered_qos_profiles: "- history: 1\n  depth: 100\n  reliability: 1\n  durability:
        2\n  deadline:\n    sec: 9223372036\n    nsec: 854775807\n  lifespan:\n    sec:
        9223372036\n    nsec: 854775807\n  liveliness_lease_duration:\n    sec: 9223372036\n
        \   nsec: 854775807\n  liveliness: 1\n  avoid_ros_namespace_conventions: false\n"
      type_description_hash: RIHS01_15640771531571185e2efc8a100baf923961a4d15d5569652e6cb6691e8e371a
    message_count: 200
  - topic_metadata:
      name: /stillheart/gesture_truth
      type: stillheart_msgs/msg/Gesture
      serialization_format: cdr
      offered_qos_profiles: "- history: 1\n  depth: 100\n  reliability: 1\n  durability:
        2\n  deadline:\n    sec: 9223372036\n    nsec: 854775807\n  lifespan:\n    sec:
        9223372036\n    nsec: 854775807\n  liveliness_lease_duration:\n    sec: 9223372036\n
        \   nsec: 854775807\n  liveliness: 1\n  avoid_ros_namespace_conventions: false\n"
      type_description_hash: RIHS01_8458952d35619fbefa1be0f18fd62acc881c0b3b8b66ef585b2d7b6ab6df8e85
    message_count: 200
  - topic_metadata:
      name: /MTMR/measured_cp
      type: geometry_msgs/msg/PoseStamped
      serialization_format: cdr
      offered_qos_profiles: "- history: 1\n  depth: 100\n  reliability: 1\n  durability:
        2\n  deadline:\n    sec: 9223372036\n    nsec: 854775807\n  lifespan:\n    sec:
        9223372036\n    nsec: 854775807\n  liveliness_lease_duration:\n    sec: 9223372036\n
        \   nsec: 854775807\n  liveliness: 1\n  avoid_ros_namespace_conventions: false\n"
      type_description_hash: RIHS01_10f3786d7d40fd2b54367835614bff85d4ad3b5dab62bf8bca0cc232d73b4cd8
    message_count: 1000
  - topic_metadata:
      name: /MTMR/gripper/measured_js
      type: sensor_msgs/msg/JointState
      serialization_format: cdr
      offered_qos_profiles: "- history: 1\n  depth: 100\n  reliability: 1\n  durability:
        2\n  deadline:\n    sec: 9223372036\n    nsec: 854775807\n  lifespan:\n    sec:
        9223372036\n    nsec: 854775807\n  liveliness_lease_duration:\n    sec: 9223372036\n
        \   nsec: 854775807\n  liveliness: 1\n  avoid_ros_namespace_conventions: false\n"
      type_description_hash: RIHS01_a13ee3a330e346c9d87b5aa18d24e11690752bd33a0350f11c5882bc9179260e
    message_count: 1000
  - topic_metadata:
      name: /console/clutch
      type: sensor_msgs/msg/Joy
      serialization_format: cdr
      offered_qos_profiles: "- history: 1\n  depth: 100\n  reliability: 1\n  durability:
        1\n  deadline:\n    sec: 9223372036\n    nsec: 854775807\n  lifespan:\n    sec:
        9223372036\n    nsec: 854775807\n  liveliness_lease_duration:\n    sec: 9223372036\n
        \   nsec: 854775807\n  liveliness: 1\n  avoid_ros_namespace_conventions: false\n"
      type_description_hash: RIHS01_0d356c79cad3401e35ffeb75a96a96e08be3ef896b8b83841d73e890989372c5
    message_count: 2
  compression_format: ''
  compression_mode: ''
  relative_file_paths:
  - suturing_0.mcap
  files:
  - path: suturing_0.mcap
    starting_time:
      nanoseconds_since_epoch: 1800000000000000000
    duration:
      nanoseconds: 20000000000
    message_count: 3402
  custom_data:
    stillheart_format: '1'
    stillheart_run: '{"motion": "heart", "credit": "generated motion", "simulated":
      true, "tracker": {"rate_hz": 25.0, "delay": 0.04, "noise": 0.0001, "jitter":
      0.0, "dropout": 0.0, "outliers": 0.0, "outlier_size": 0.02}}'
  ros_distro: jazzy
