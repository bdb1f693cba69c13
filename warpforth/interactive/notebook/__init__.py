"""WarpForth in IPython and Jupyter: the `%%warpforth` magic, and how results are displayed."""
