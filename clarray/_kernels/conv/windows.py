"""The geometry of sliding windows, for convolutions, pooling and col2im: see windows.h."""

import math
from typing import NamedTuple

from clarray._kernels.codegen.planning import Params
from clarray._types.layout import Layout, Shape


class Windows(NamedTuple):
    """Windows over an image; each field has one entry for each spatial axis."""

    image: Shape
    kernel: Shape
    stride: Shape
    dilation: Shape
    before: Shape
    # The padding after the image that a mean may count. The last window can reach further.
    after: Shape
    # How many windows there are.
    counts: Shape

    @property
    def taps(self) -> int:
        """The number of pixels in a window."""
        return math.prod(self.kernel)

    @property
    def covered(self) -> Shape:
        """The size of the stretch that the windows cover, padding included."""
        axes = zip(self.counts, self.stride, self.kernel, self.dilation, strict=True)
        return tuple((count - 1) * step + (size - 1) * gap + 1 for count, step, size, gap in axes)

    def in_three_axes(self) -> "Windows":
        """Return the same windows with leading axes of size 1, as the kernels take them."""
        missing = 3 - len(self.image)
        neutral = (1, 1, 1, 1, 0, 0, 1)
        return Windows(
            *((one,) * missing + sizes for one, sizes in zip(neutral, self, strict=True))
        )

    def params(self) -> Params:
        """Return the geometry as kernel parameters."""
        return {
            "image": self.image,
            "windows": self.counts,
            "stride": self.stride,
            "dilation": self.dilation,
            "before": self.before,
            "span": [size * gap for size, gap in zip(self.kernel, self.dilation, strict=True)],
        }

    def reach(self, x: Layout) -> int:
        """Bound the offsets formed in the (image, z, y, x, channel) array `x` and its padding."""
        axes = zip(self.covered, self.before, self.dilation, x.strides[1:4], strict=True)
        return x.reach + sum(
            (size + pad + gap) * max(abs(step), 1) for size, pad, gap, step in axes
        )
