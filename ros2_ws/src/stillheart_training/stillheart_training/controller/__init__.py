"""Reinforcement learning of compensation controllers: DDPG and TD3, with or without an LSTM."""
