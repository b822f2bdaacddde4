"""Scores of predictions against labels, prediction intervals and experiment reports."""
