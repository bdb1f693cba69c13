"""What to write for words that other Forths have and this one leaves out."""

_ONE_STACK = ("DUP", "DROP", "SWAP", "OVER", "ROT", "NIP", "TUCK", "PICK")

# A word with a direct replacement, and the reason.
REPLACEMENTS = {
    "f.": (".", "it prints any kind"),
    **{f"f{name.lower()}": (name, "floats share the one stack") for name in _ONE_STACK},
    "endif": ("THEN", "an `IF` ends with `THEN`"),
    "__syncwarp": ("WARP-SYNC", "this is how a warp's threads wait for each other"),
    "__syncthreads": ("BARRIER", "this is how a block's threads wait for each other"),
}

# Words that read the next name, and words that read up to a quotation mark.
DEFINERS = ("variable", "fvariable", "value", "create", "fconstant")
STRINGS = ('."', 's"', 'abort"')

ADVICE = {
    **dict.fromkeys(STRINGS, "a kernel has no strings"),
    "fconstant": "`CONSTANT` takes floats too",
    **dict.fromkeys(
        (">r", "r>", "r@", "2>r", "2r>", "2r@"), "there is no return stack: name the value as a local, `{ x }`"
    ),
    **dict.fromkeys(
        ("variable", "fvariable", "value", "create", "allot"),
        "there is no data space: use a local, `{ x }`, or declare `\\! private NAME i64` or `\\! shared NAME i64`",
    ),
    "?dup": "the stack's depth cannot depend on a value: write `DUP IF ... ELSE DROP THEN`",
}
