"""What stands between a controller and the arm: input checks, the safety gate, limits and teleoperation."""
