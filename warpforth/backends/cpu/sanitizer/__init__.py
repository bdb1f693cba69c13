"""The sanitizer's native code: one small library that every sanitized kernel calls (see `emit.probes`).

`library` keeps the clock and the counts, `costs` models a GPU's memory system, and `shadow` remembers who touched each
location. `runtime.devices.cpu.sanitizer` fills in the tables, and makes findings of the conflicts.
"""
