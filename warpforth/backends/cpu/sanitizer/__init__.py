"""The sanitizer's native half. `runtime.sanitizer` fills in its tables, and words what it finds.

`probes` adds calls to a kernel. They go to one small library, the same for every kernel: `library` keeps the
clock and the counts, `costs` models a GPU's memory system, and `shadow` remembers who touched each location.
"""
