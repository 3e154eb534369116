"""The node base class, clocks, parameters, conversions, QoS profiles and topic names."""
