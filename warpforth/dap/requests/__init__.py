"""The handlers of the protocol's requests, in groups. Each module's `HANDLERS` has them by command."""
