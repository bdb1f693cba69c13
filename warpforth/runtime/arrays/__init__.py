"""Arrays as callers pass them: describing any library's, copying between devices, and WarpForth's own."""
