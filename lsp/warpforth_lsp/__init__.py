"""The language server. It translates `warpforth.ide` to the protocol, and compiles and runs in worker processes."""
