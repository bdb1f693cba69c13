"""Three-vectors and a Runge-Kutta step, in Forth. A kernel includes them by a path such as `flowkit/vec3.forth`."""
