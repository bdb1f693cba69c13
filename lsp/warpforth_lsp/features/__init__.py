"""One module for each family of requests. Each translates to and from the protocol, and has no analysis of its own."""
