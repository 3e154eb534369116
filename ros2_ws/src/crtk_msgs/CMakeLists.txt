cmake_minimum_required(VERSION 3.16)
project(crtk_msgs)

# Give way to the real package. A manifest that names stillheart is an earlier build of this one.
string(REPLACE ":" ";" prefixes "$ENV{AMENT_PREFIX_PATH}")
foreach(prefix IN LISTS prefixes)
  if(EXISTS "${prefix}/share/crtk_msgs/package.xml")
    file(STRINGS "${prefix}/share/crtk_msgs/package.xml" ours REGEX "stillheart")
    if(NOT ours)
      message(STATUS "Using the crtk_msgs in ${prefix}")
      return()
    endif()
  endif()
endforeach()

find_package(ament_cmake REQUIRED)
find_package(rosidl_default_generators REQUIRED)
find_package(geometry_msgs REQUIRED)
find_package(std_msgs REQUIRED)

file(GLOB interfaces RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" CONFIGURE_DEPENDS msg/*.msg srv/*.srv)
rosidl_generate_interfaces(${PROJECT_NAME} ${interfaces} DEPENDENCIES geometry_msgs std_msgs)

ament_export_dependencies(rosidl_default_runtime)
ament_package()
