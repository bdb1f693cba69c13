"""The sanitizer's Python half. `schedules.run` is the way in.

It fills in the tables of `backends.cpu.abi.sanitizer`, judges the conflicts that the native code reports, and makes
`runtime.findings` of the result.
"""
