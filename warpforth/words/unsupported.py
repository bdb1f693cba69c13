"""Words of other Forths that this one lacks: what to write instead, and how much text each would have read."""

_ONE_STACK = ("DUP", "DROP", "SWAP", "OVER", "ROT", "NIP", "TUCK", "PICK")

# For each word that has a direct replacement: that replacement, and the reason.
REPLACEMENTS = {
    "f.": (".", "it prints any kind"),
    **{f"f{name.lower()}": (name, "floats share the one stack") for name in _ONE_STACK},
    "endif": ("THEN", "an `IF` ends with `THEN`"),
    "__syncwarp": ("WARP-SYNC", "this is how a warp's threads wait for each other"),
    "__syncthreads": ("BARRIER", "this is how a block's threads wait for each other"),
}

# Words that read the next name.
DEFINERS = ("variable", "fvariable", "value", "create", "fconstant", "char", "[char]")
# Words that read a string, each with a pattern for the word that ends it.
STRINGS = {
    **dict.fromkeys(('."', 's"', 'c"', 'abort"'), '"$'),
    **dict.fromkeys(('s\\"', '.\\"'), r'(?<!\\)(\\\\)*"$'),
    ".(": r"\)$",
}

# The help for each word that has no direct replacement.
ADVICE = {
    **dict.fromkeys(STRINGS, "a kernel has no strings"),
    **dict.fromkeys(("char", "[char]"), "write a character between quotes: `'A'`"),
    **dict.fromkeys(
        ("2@", "2!", "m*", "m+", "m*/", "um*", "um/mod", "fm/mod", "sm/rem", "*/", "*/mod", "d+", "d-", "s>d", "d>s"),
        "there are no double cells",
    ),
    **dict.fromkeys(
        ("ftan", "fasin", "facos", "fatan", "fatan2", "fsinh", "fcosh", "fasinh", "facosh", "fatanh", "fsincos"),
        "no word computes this function: define it from those that `warpforth words` lists",
    ),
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
