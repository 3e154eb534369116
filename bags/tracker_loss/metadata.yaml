rosbag2_bagfile_information:
  version: 8
  storage_identifier: mcap
  starting_time:
    nanoseconds_since_epoch: 1800000000000000000
  duration:
    nanoseconds: 18000000000
  message_count: 873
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
    message_count: 450
  - topic_metadata:
      name: /stillheart/target
      type: geometry_msgs/msg/PoseStamped
      serialization_format: cdr
      offered_qos_profiles: "- history: 1\n  depth: 100\n  reliability: 1\n  durability:
        2\n  deadline:\n    sec: 9223372036\n    nsec: 854775807\n  lifespan:\n    sec:
        9223372036\n    nsec: 854775807\n  liveliness_lease_duration:\n    sec: 9223372036\n
        \   nsec: 854775807\n  liveliness: 1\n  avoid_ros_namespace_conventions: false\n"
      type_description_hash: RIHS01_10f3786d7d40fd2b54367835614bff85d4ad3b5dab62bf8bca0cc232d73b4cd8
    message_count: 423
  compression_format: ''
  compression_mode: ''
  relative_file_paths:
  - tracker_loss_0.mcap
  files:
  - path: tracker_loss_0.mcap
    starting_time:
      nanoseconds_since_epoch: 1800000000000000000
    duration:
      nanoseconds: 18000000000
    message_count: 873
  custom_data:
    stillheart_format: '1'
    stillheart_run: '{"motion": "heart", "credit": "generated motion", "simulated":
      true, "tracker": {"rate_hz": 25.0, "delay": 0.04, "noise": 0.0001, "jitter":
      0.0, "dropout": 0.0, "outliers": 0.0, "outlier_size": 0.02}}'
  ros_distro: jazzy
