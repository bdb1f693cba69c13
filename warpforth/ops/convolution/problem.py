"""The arrays and the geometry of one convolution, as its kernels take them."""

from typing import NamedTuple

from warpforth.ops.gemm.split_k import SplitK
from warpforth.ops.plan import Argument, ArrayRef, Defines, PlanBuilder, arithmetic_type


class Axis(NamedTuple):
    """How the window moves down or across an image."""

    window: int
    stride: int
    padding: int
    outputs: int

    def reach(self, extent: int) -> range:
        """The places in the window that meet an image of this extent, or one place if they all meet only padding."""
        first = min(max(self.padding - (self.outputs - 1) * self.stride, 0), self.window - 1)
        return range(first, max(min(self.window, self.padding + extent), first + 1))


class Convolution(NamedTuple):
    x: ArrayRef  # [images, channels, height, width]
    weight: ArrayRef  # [filters, channels, window height, window width]
    bias: ArrayRef | None
    y: ArrayRef  # [images, filters, output height, output width], which is not empty
    down: Axis
    across: Axis

    @property
    def filters(self) -> int:
        return self.weight.shape[0]

    @property
    def taps(self) -> int:
        """The terms in each sum."""
        return self.weight.length // self.filters

    @property
    def pixels(self) -> int:
        """Those of all the output images."""
        return self.y.length // self.filters

    @property
    def biases(self) -> dict[str, Argument]:
        return {"BIAS": self.bias} if self.bias else {}

    @property
    def steps(self) -> dict[str, int]:
        """The params that place each pixel's window."""
        strides = {"STRIDE-Y": self.down.stride, "STRIDE-X": self.across.stride}
        return {**strides, "PAD-Y": self.down.padding, "PAD-X": self.across.padding}

    def cropped(self) -> "Convolution":
        """The same without the window's rows and columns that meet only padding, as most do if the image is flat."""
        if not self.taps:
            return self
        weight, axes = self.weight, []
        for number, axis in (2, self.down), (3, self.across):
            reach = axis.reach(self.x.shape[number])
            weight = weight.sliced(number, reach.start, reach.stop)
            axes.append(axis._replace(window=len(reach), padding=axis.padding - reach.start))
        return self._replace(weight=weight, down=axes[0], across=axes[1])

    def launch(
        self, plan: PlanBuilder, kernel: str, split: SplitK, defines: Defines, arguments: dict[str, Argument]
    ) -> None:
        """Adds a launch of a kernel that sums over the taps, and then one that adds up any splits."""
        types = {"T": str(self.x.dtype), "WIDE": str(arithmetic_type(self.x.dtype)), "RESULT": str(split.parts.dtype)}
        arrays = {"X": self.x, "WEIGHT": self.weight, "Y": split.parts.reshaped(split.splits, *self.y.shape)}
        plan.launch(
            kernel,
            {**types, "BIAS?": self.bias is not None, **defines},
            {**arrays, **self.biases, **self.steps, "TAPS": self.taps, "SEGMENT": split.segment, **arguments},
        )
        if split.segment:
            split.add_parts(plan)
