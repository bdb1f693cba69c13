"""The norms of neural networks, and softmax."""
