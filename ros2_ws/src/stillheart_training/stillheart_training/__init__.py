"""Offline training and ONNX export. Needs torch, never rclpy."""
