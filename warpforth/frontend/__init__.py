"""Text to checked words and diagnostics. It accepts any text, and needs only the standard library.

`checker.Checker` is the way in. It splits the text into chunks (`lexer`), reads the header (`header_reader`)
and checks what that includes (`libraries`). In the `dictionary`, each definition that changed goes through the
`parser` and the `walker`, and then `unit` gathers its warnings (`mismatches`, `divergence`, `provable`) and its
`summary`. Last come the diagnostics of the `whole_file`.
"""
