"""The front end: turns text into checked words and diagnostics.

It accepts any text, and needs only the standard library. `program.checker` is the entry point. Each stage imports only
those listed before it:

- `kinds` and `summary`: what is known about a value, and about a word.
- `syntax`: splits the text into tokens, and resolves their names.
- `walk`: simulates the stack through one unit of code, which checks its depth and builds its graph.
- `checks`: finds the unit's other problems in that graph, and makes its summary.
- `header`: reads the directives.
- `program`: puts a file and its includes together, and reuses what an edit has not touched.
- `project`: shares libraries between many files, and indexes their names.
"""
