"""A module for each family of requests. They only translate, and `register(server)` attaches them."""
