"""One executable to a module, each a thin shell over stillheart_core."""

import sys

# Every message's type support imports ROS's code generator, if it can, and no node generates code.
sys.modules.setdefault("rosidl_generator_py.generate_py_impl", None)  # type: ignore[arg-type]
