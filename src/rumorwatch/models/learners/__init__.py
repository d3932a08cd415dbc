"""Learners that fit a matrix of features, and their tuning."""
