# The ROS wheels' CMake exports name header folders of the machine that built them, and CMake refuses
# folders that do not exist. Given as CMAKE_PROJECT_INCLUDE, this drops them once every package is found.
function(drop_stale_includes)
  get_directory_property(targets IMPORTED_TARGETS)
  list(FILTER targets INCLUDE REGEX "__rosidl_generator_py$")
  foreach(target IN LISTS targets)
    get_property(folders TARGET ${target} PROPERTY INTERFACE_INCLUDE_DIRECTORIES)
    list(FILTER folders EXCLUDE REGEX "^/opt/python/")
    set_property(TARGET ${target} PROPERTY INTERFACE_INCLUDE_DIRECTORIES ${folders})
  endforeach()
endfunction()

cmake_language(DEFER CALL drop_stale_includes)
