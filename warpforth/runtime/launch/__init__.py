"""Turns a call into a launch: binds its arguments, checks them once, and keeps the plan."""
