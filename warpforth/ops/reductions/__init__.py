"""Sums, extremes and the indices of maxima."""
