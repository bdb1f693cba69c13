"""The sanitizer's host half: it sets up the tables of `backends.cpu.watch`, and makes results of what they hold.

`results` is the plain data that callers get, and the only module here that needs no NumPy.
"""
