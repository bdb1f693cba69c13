"""An oracle that shares no code with the compiler: a reference evaluator and a program generator."""
