"""Random statements on typed arrays: through generic words, by wide accesses and by atomics."""

from tests.oracle.statements import Statements
from tests.oracle.world import Number, Region, Sharing


class ArrayStatements(Statements):
    def _typed(self, *sharings: Sharing) -> Region | None:
        regions = [region for region in self.regions(*sharings) if region.layout]
        return self.rng.choice(regions) if regions else None

    def _element_address(self, region: Region, above: int = 0) -> str:
        return self.expressions(self.random_level(), 1, above).element_address(region)

    def _small(self, number: Number, above: int = 0) -> str:
        """A float that every element type holds exactly, and whose sums do not depend on order; or any integer."""
        code = self.expressions(self.random_level(), 1, above).integer()
        return f"{code} 15 AND 2* 9 - S>F" if number is Number.FLOAT else code

    def _observe(self, number: Number, count: int) -> None:
        self.body.write(*["ffold" if number is Number.FLOAT else "fold"] * count)

    def typed_load(self) -> None:
        if region := self._typed(Sharing.INPUT, Sharing.OWNED):
            self._push_load(region)

    def typed_store(self) -> None:
        if region := self._typed(Sharing.OWNED):
            place = self.expressions(self.random_level(), 1, above=1).element_place(region)
            self.body.write(self._storable(region.element), f"{place}!")

    def generic_copy(self) -> None:
        source, target = self._typed(Sharing.INPUT, Sharing.OWNED), self._typed(Sharing.OWNED)
        if source and target and source.element is target.element:
            word = "move-real" if source.element is Number.FLOAT else "move-one"
            self.body.write(self._element_address(source), self._element_address(target, above=1), word)

    def add_in_place(self) -> None:
        region = self._typed(Sharing.OWNED)
        # Nothing says whether an f64 element is added to in its own width or in a narrower precision.
        if region and not (self.world.is_single and region.layout.element.name == "F64"):
            word = "TUCK +! DUP move-real" if region.element is Number.FLOAT else self.rng.choice(["+!", "bump"])
            self.body.write(self._small(region.element), self._element_address(region, above=1), word)

    def _wide_access(self, region: Region) -> tuple[str, int, int, Number]:
        """The prefix of a wide word, how many values it moves, its width and their kind."""
        width = region.layout.element.width
        accesses = [(f"[]{count}", count, count * width, region.element) for count in (2, 4, 8)]
        accesses.append(("U32X4", 4, 16, Number.INTEGER))
        return self.rng.choice([access for access in accesses if access[2] <= 16])

    def wide_load(self) -> None:
        if region := self._typed(Sharing.INPUT, Sharing.OWNED):
            prefix, count, width, number = self._wide_access(region)
            self.body.write(self.expressions(self.random_level(), 1).address(region, width), f"{prefix}@")
            self._observe(number, count - 1)
            self._keep(number)

    def wide_store(self) -> None:
        if region := self._typed(Sharing.OWNED):
            prefix, count, width, number = self._wide_access(region)
            tame = " tame" * (number is Number.FLOAT)
            values = [self.expressions(self.random_level(), 0, above).value(number) + tame for above in range(count)]
            self.body.write(
                *values, self.expressions(self.random_level(), 1, count).address(region, width), f"{prefix}!"
            )

    def lone_atomic(self) -> None:
        """An atomic on the thread's own element, so that the old value is certain."""
        if not (region := self._typed(Sharing.OWNED)):
            return
        number = region.element
        word = self.rng.choice(["ATOMIC+", "ATOMIC-MIN", "ATOMIC-MAX", "ATOMIC-SWAP", "ATOMIC-CAS"])
        # Devices differ over NaNs, subnormals and the order of zeros, so a float starts from a plain value.
        reset = f"{self._small(number, above=1)} OVER []!" if number is Number.FLOAT else ""
        operands = f"{self._small(number, above=1)} OVER"
        if word == "ATOMIC-CAS":
            expected = self.rng.choice(["DUP []@", "DUP []@", self._small(number, above=1)])
            operands = f"{expected} {self._small(number, above=2)} 2 PICK"
        self.body.write(self._element_address(region), reset, operands, word, "SWAP []@")
        self._observe(number, 1)
        self._keep(number)

    def contended_atomic(self) -> None:
        name, (word, layout) = self.rng.choice(list(self.world.totals.items()))
        value = self._small(Number.FLOAT if layout.element.is_float else Number.INTEGER)
        index = self.expressions(self.random_level(), 0, above=1).index(layout.dimensions[0].extent)
        self.body.write(value, index, f"{name}[] {word} DROP")
        if layout.storage == "shared" and self.body.scope.converged:
            self.body.write(f"BARRIER {self.world.tid} {layout.dimensions[0].extent} MOD {name}[]@ BARRIER")
            self._keep(Number.FLOAT if layout.element.is_float else Number.INTEGER)

    def sweep(self, region: Region) -> None:
        """Show all that the thread owns of an array that the host never sees."""
        as_integer = "tame F>BITS" if region.element is Number.FLOAT else ""
        count = region.reach // region.layout.element.width
        for name in region.names:
            loop = f"{count} 0 UNROLL DO 33 * {region.own_start(name)} I []+ []@ {as_integer} + LOOP"
            self.body.write("0", loop, "fold")
