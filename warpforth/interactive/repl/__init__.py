"""An interactive Forth, whose phrases are checked and compiled as kernels are.

- `output`: the words that print or allot, and the text of values.
- `memory`: keeps the contents of data from one phrase to the next.
- `dictionary`: the names that have been defined and included.
- `lines`: cuts a line into definitions, directives, commands and phrases.
- `descriptions`: what `SEE`, `WORDS` and completion show.
- `state`: all that a session keeps, and a trial copy of that.
- `interpreter`: runs the parts of a line.
- `session`: runs a line, wholly or not at all.
- `terminal`: line editing, history and completion.
"""
