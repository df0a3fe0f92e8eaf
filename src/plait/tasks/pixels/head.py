"""From an encoder's grid of features to values for each pixel."""

from collections.abc import Sequence

from torch import Tensor, nn
from torch.nn import functional

HIDDEN, PER_PIXEL = 64, 16


class Painter(nn.Module):
    """Each cell of the grid paints its own patch (Shi et al., 2016), and a last convolution joins them."""

    def __init__(self, width: int, grid: Sequence[int], shape: Sequence[int]) -> None:
        """`shape` is that of a unit's outputs: frames, height, width, channels and values for each."""
        super().__init__()
        self.width, self.grid, self.shape = width, grid, shape
        frames, rows, columns, channels, values = shape
        self.scale = min(max(-(-rows // grid[0]), -(-columns // grid[1])), 16)
        self.hidden = nn.Conv2d(width, HIDDEN, 3, padding=1)
        self.patches = nn.Conv2d(HIDDEN, self.scale**2 * PER_PIXEL, 1)
        kernel = 3 if values == 1 else 1  # hundreds of logits for each pixel would make a wider one slow
        self.paint = nn.Conv2d(PER_PIXEL, frames * channels * values, kernel, padding=kernel // 2)

    def forward(self, features: Tensor) -> Tensor:
        frames, rows, columns, channels, values = self.shape
        cells = features.view(len(features), -1, self.width)[:, -self.grid[0] * self.grid[1] :]
        hidden = self.hidden(cells.unflatten(1, tuple(self.grid)).permute(0, 3, 1, 2)).relu_()
        # A patch's rows are copied whole, where `pixel_shuffle` would move the values one by one.
        patches = self.patches(hidden).relu_().permute(0, 2, 3, 1).unflatten(3, (self.scale, -1))
        pixels = patches.transpose(2, 3).reshape(len(cells), -1, self.grid[1] * self.scale, PER_PIXEL)
        pixels = pixels.permute(0, 3, 1, 2)
        if pixels.shape[2:] != (rows, columns):
            pixels = functional.interpolate(pixels, (rows, columns), mode="bilinear")
        return self.paint(pixels).unflatten(1, (frames, channels, values)).permute(0, 1, 4, 5, 2, 3)
