"""Text to checked words and diagnostics. It accepts any text, and needs only the standard library.

`checker.Checker` is the way in. It splits the text into chunks (`lexer`) and reads the `header`. Each
definition that changed goes through the `parser` and the `walker`, and then `unit` gathers its warnings
(`mismatches`, `divergence`, `proofs`) and its `summary`.
"""
