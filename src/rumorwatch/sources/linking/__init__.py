"""Finds the cascades of a platform's events. `rules` has what exports and live feeds both follow."""
