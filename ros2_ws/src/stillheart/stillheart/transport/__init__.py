"""The subscriptions and publishers that nodes share, and their conversions to core's types."""
