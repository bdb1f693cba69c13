"""Runs a few words of Forth on a given stack, through the checker and the CPU back end, for watches and the REPL.

- `cells`: the values that go in and come out, and the operations that make them.
- `checking`: checks a phrase among names that no one file declares, and inlines it.
- `reports`: turns what the phrase prints and leaves into stores that Python can read.
- `code`: compiles the result, and runs it.
"""
