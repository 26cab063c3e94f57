"""Every estimator of a survey, measured on the same skies."""
