"""Concrete-dropout networks: layers, training, prediction and the grid search."""
