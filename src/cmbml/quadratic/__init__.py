"""The generalized quadratic estimator of Anderes and Guinness (arXiv:1603.03496).

Every `density` is a spectral density, whose integral over ``dk / (2π)^d`` is the variance. Every
spectrum is stored in the half layout of a real FFT; see `cmbml.quadratic.grid`.
"""
