"""The losses of neural networks."""
