"""The walk: runs one unit of code on a stack of symbolic values, which checks its depth and builds its graph.

It is three classes, each extending the one before: `control_flow` joins paths, `straight_line` applies ordinary words,
and `walker` handles the control words.
"""
