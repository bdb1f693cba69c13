"""The CPU: it runs its back end's code on a pool of threads, and explains its faults."""
