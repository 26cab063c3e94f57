"""Contracts on every stored spectrum, and the gate on the physics of a data set."""
