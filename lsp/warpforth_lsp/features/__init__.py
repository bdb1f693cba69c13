"""A module for each family of requests. Each has `register(server)`, and only translates."""
