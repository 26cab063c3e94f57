"""Estimators of the full-sky spectrum, behind one interface."""
