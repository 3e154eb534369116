<?xml version="1.0"?>
<package format="3">
  <name>stillheart_core</name>
  <version>0.1.0</version>
  <description>Plant, motion, controllers, safety and gesture decoding for stillheart, free of ROS.</description>
  <maintainer email="stillheart@example.org">The stillheart developers</maintainer>
  <license>Apache-2.0</license>

  <!-- Libraries that come from pip are listed in docs/install.md. -->
  <exec_depend>python3-joblib</exec_depend>
  <exec_depend>python3-numpy</exec_depend>
  <exec_depend>python3-opencv</exec_depend>
  <exec_depend>python3-pandas</exec_depend>
  <exec_depend>python3-scipy</exec_depend>

  <export>
    <build_type>ament_python</build_type>
  </export>
</package>
