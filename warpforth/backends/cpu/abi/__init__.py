"""What generated code and the runtime agree on. Nothing here imports the emitter, so loading cached code is quick."""
