"""The dVRK's patient-side arm: its kinematics, a simulator of it, and the model that undoes its lag."""
