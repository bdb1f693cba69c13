"""Runs the CPU back end's code on a pool of threads, and words its faults."""
