"""Analyses that read a graph and change nothing: uniformity, ranges, loops and cost."""
