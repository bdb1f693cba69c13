"""The cases of the section `ops`: a module for each family, with `cases(bench) -> Iterator[Case]`."""
