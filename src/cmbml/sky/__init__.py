"""Skies and surveys: theory, masks, beams, transforms, the linear model and simulation."""
