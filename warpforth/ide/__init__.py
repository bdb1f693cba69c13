"""Editor features over a checked file, as plain data at character offsets. The language server adds the protocol.

Each feature takes a `file.File`, and returns an answer or None, however broken the text is.
"""
