"""What an editor wants to know about a checked text, as plain data at character offsets.

It knows no protocol. Every function takes a `file.File`, and gives an answer or None however broken the text is.
"""
