"""Estimation of the arm's lags and the tracker's registration."""
