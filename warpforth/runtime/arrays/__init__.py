"""WarpForth's own array, and its copies between devices."""
