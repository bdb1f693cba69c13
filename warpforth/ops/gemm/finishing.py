"""What is done to each whole sum of a matrix product before it is stored."""

from collections.abc import Mapping
from typing import NamedTuple

from warpforth.ops.plan import Argument, ArrayRef, Defines, PlanBuilder, ScalarRef, UserHook

_EPILOGUE = UserHook("epilogue", "take one float and leave one")


class Finishing(NamedTuple):
    """A sum becomes `epilogue(scale * sum + bias)`."""

    scale: ScalarRef | None = None
    bias: ArrayRef | None = None  # an element for each column
    epilogue: str | None = None  # the caller's Forth

    def launch(self, plan: PlanBuilder, kernel: str, defines: Defines, arguments: Mapping[str, Argument]) -> None:
        """Adds a launch of a kernel that has the hook `EPILOGUE`, and the optional params `SCALE` and `BIAS`."""
        defines = {**defines, "SCALE?": self.scale is not None, "BIAS?": self.bias is not None}
        arguments = {**arguments}
        if self.scale:
            arguments["SCALE"] = self.scale
        if self.bias:
            arguments["BIAS"], defines["TBIAS"] = self.bias, str(self.bias.dtype)
        if self.epilogue is None:
            plan.launch(kernel, defines, arguments)
        else:
            plan.launch(kernel, {**defines, "EPILOGUE": self.epilogue}, arguments, user_hook=_EPILOGUE)


PLAIN = Finishing()
