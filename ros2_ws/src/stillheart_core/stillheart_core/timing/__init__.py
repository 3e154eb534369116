"""The age, rate and phase of periodic inputs."""
