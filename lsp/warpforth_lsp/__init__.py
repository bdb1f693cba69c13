"""The language server: the protocol's side of `warpforth.ide`, and a worker process that compiles and runs."""
