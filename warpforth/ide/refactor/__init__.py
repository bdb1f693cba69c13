"""Edits that keep a program's meaning: how one is described and verified, and the extraction and inlining of words."""
