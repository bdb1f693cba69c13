"""The sanitizer's native code: one small library that every sanitized kernel calls (see `emit.probes`).

`library` has the entry points and the counts, `costs` models a GPU's memory system, and `shadow` remembers who touched
each location. `clock` keeps each block's time, and `ordering` follows barriers, atomics and pipes with `vector_clocks`.
`runtime.devices.cpu.sanitizer` fills in the tables, and makes findings of the conflicts.
"""
