"""The augmentations of plans/imagenet.ron and multicrop.ron as whole-batch PyTorch operations.

Each sample has its own random parameters, yet nothing loops over samples or waits for the device,
so a batch can be captured as a CUDA graph. Cropping, resizing, flipping and blurring are linear
along each axis, so each becomes a matrix for each sample, and runs on the tensor cores:

    crop = rows @ picture @ columns.T

All crops of one size are made together. Pictures are laid out [height, channel, width], so that
both products are plain batched ones, with no transposed copy between them.
"""

# torch need not be installed where this is checked, and torchvision has no types.
# mypy: disable-error-code="import-not-found,import-untyped"

import math
from typing import NamedTuple

import torch
from torchvision.transforms.v2 import functional

MEAN, DEVIATION = [0.485, 0.456, 0.406], [0.229, 0.224, 0.225]
RGB_TO_YIQ = [[0.299, 0.587, 0.114], [0.596, -0.274, -0.321], [0.211, -0.523, 0.311]]
WIDEST_RATIO = 4 / 3
TRIES = 10
BLUR_TAPS = 9


class Crops(NamedTuple):
    """The square crops of one size that are made of each picture."""

    views: int
    side: int
    area: tuple[float, float]
    jitter_and_blur: bool


class Draws(NamedTuple):
    """Random parameters, with a row for each crop: picture 0's views, then picture 1's."""

    corner: torch.Tensor  # top and left
    size: torch.Tensor  # height and width
    flip: torch.Tensor
    amounts: torch.Tensor  # brightness, contrast, saturation, hue in radians, and sigma


class Pipeline:
    """Makes each kind of crop of U8[N, height, width, 3], as F32[views, N, 3, side, side]."""

    def __init__(self, pictures: torch.Tensor, kinds: list[Crops], dtype: torch.dtype) -> None:
        count, height, width, _ = pictures.shape
        self.pictures = pictures
        # Tensor cores want lengths that are multiples of 8.
        padded = [count, math.ceil(height / 8) * 8, 3, math.ceil(width / 8) * 8]
        self.levels = pictures.new_zeros(padded, dtype=dtype)
        self.makers = [Maker(pictures, kind, dtype) for kind in kinds]

    def __call__(self) -> list[torch.Tensor]:
        self._convert()
        return [maker.apply(self.levels, maker.draw()) for maker in self.makers]

    def _convert(self) -> None:
        _, height, width, _ = self.pictures.shape
        self.levels[:, :height, :, :width].copy_(self.pictures.transpose(2, 3))

    def largest_error(self) -> float:
        """In grey levels, against torchvision's functions with the same parameters."""
        self._convert()
        errors = []
        for maker in self.makers:
            draws = maker.draw()
            made = maker.apply(self.levels, draws)
            for row in range(len(draws.flip)):
                sample, view = divmod(row, maker.kind.views)
                expected = maker.reference(self.pictures[sample], draws, row)
                errors.append(((made[view, sample] - expected) / maker.gain).abs().max())
        return float(torch.stack(errors).max())


class Maker:
    """Draws and makes one kind of crop. Its constants are put on the device once."""

    def __init__(self, pictures: torch.Tensor, kind: Crops, dtype: torch.dtype) -> None:
        count, self.height, self.width, _ = pictures.shape
        self.kind, self.rows, self.dtype = kind, count * kind.views, dtype
        self.device = pictures.device

        def constant(values: object) -> torch.Tensor:
            return torch.as_tensor(values, dtype=torch.float32, device=self.device)

        self.whole = constant([self.height, self.width])
        self.fallback = torch.minimum(self.whole, (self.whole.flip(0) * WIDEST_RATIO).round())
        self.ratio_powers = constant([-0.5, 0.5])
        self.centres = constant(range(kind.side)) + 0.5
        self.offsets = constant(range(2 * math.ceil(max(self.height, self.width) / kind.side) + 1))
        self.least = constant([0.6, 0.6, 0.8, math.radians(-36), 0.1])
        self.most = constant([1.4, 1.4, 1.2, math.radians(36), 2.0])
        self.gain = 1 / (255 * constant(DEVIATION)).view(3, 1, 1)
        self.shift = (-constant(MEAN) / constant(DEVIATION)).view(3, 1, 1)

        to_yiq = torch.tensor(RGB_TO_YIQ)
        self.luma = constant(to_yiq[0].repeat(3, 1))
        self.chroma = constant(torch.eye(3)) - self.luma
        turn = torch.tensor([[0.0, 0, 0], [0, 0, 1], [0, -1, 0]])
        self.quarter_turn = constant(to_yiq.inverse() @ turn @ to_yiq)

        # For each tap, the matrix that shifts a line by its distance, mirrored at the edges.
        distances, last = torch.arange(BLUR_TAPS) - BLUR_TAPS // 2, kind.side - 1
        read = last - (last - (distances[:, None] + torch.arange(kind.side)).abs()).abs()
        self.shifts = constant(torch.eye(kind.side)[read].flatten(1)).to(dtype)
        self.exponents = constant(-0.5 * distances**2)

    def draw(self) -> Draws:
        """The window is the first of ten tries that fits, as in RandomResizedCrop."""

        def uniform(low: float, high: float, *shape: int) -> torch.Tensor:
            return torch.empty(self.rows, *shape, device=self.device).uniform_(low, high)

        low, high = (share * self.height * self.width for share in self.kind.area)
        log_ratio = uniform(-math.log(WIDEST_RATIO), math.log(WIDEST_RATIO), TRIES, 1)
        tries = (
            uniform(low, high, TRIES, 1).sqrt() * (log_ratio * self.ratio_powers).exp()
        ).round()
        any_fits, first = (tries <= self.whole).all(2, keepdim=True).max(1)
        size = tries.gather(1, first[:, None].expand(-1, 1, 2))[:, 0].clamp(min=1)
        size = torch.where(any_fits, size, self.fallback)
        room = self.whole - size
        corner = torch.where(any_fits, uniform(0, 1, 2) * (room + 1), room / 2).floor()
        amounts = torch.lerp(self.least, self.most, uniform(0, 1, 5))
        return Draws(torch.minimum(corner, room), size, uniform(0, 1) < 0.5, amounts)

    def apply(self, levels: torch.Tensor, draws: Draws) -> torch.Tensor:
        count, height, _, width = levels.shape
        views, side = self.kind.views, self.kind.side
        rows, columns = self._resampling(draws, height, width)
        crops = rows.view(count, views * side, height) @ levels.view(count, height, 3 * width)
        crops = crops.view(self.rows, side * 3, width) @ columns.mT
        if self.kind.jitter_and_blur:
            crops = self._blur(self._jitter(crops, draws), draws)
        crops = crops.view(count, views, side, 3, side).permute(1, 0, 3, 2, 4)
        made = torch.empty(crops.shape, device=self.device)
        return torch.addcmul(self.shift, crops, self.gain, out=made)

    def _resampling(self, draws: Draws, height: int, width: int) -> list[torch.Tensor]:
        """Antialiased bilinear weights: [crop, side, height] and [crop, side, width].

        Only the few taps that can be nonzero are computed, as [crop, axis, side, tap].
        """
        corner, size = draws.corner[:, :, None, None], draws.size[:, :, None, None]
        centres = self.centres.repeat(self.rows, 2, 1)
        # The flip can come first, since the blur is symmetric.
        centres[:, 1] = torch.where(draws.flip[:, None], self.centres.flip(0), self.centres)
        step = size / self.kind.side
        centres, reach = centres[..., None] * step - 0.5, step.clamp(min=1)
        places = (centres - reach).ceil().clamp(min=0) + self.offsets
        weights = (reach - (places - centres).abs()).clamp(min=0) * (places < size)
        weights = (weights / weights.sum(3, keepdim=True)).to(self.dtype)
        places = (torch.minimum(places, size - 1) + corner).long()
        matrices = []
        for axis, length in enumerate([height, width]):
            matrix = weights.new_zeros(self.rows, self.kind.side, length)
            matrices.append(matrix.scatter_add_(2, places[:, axis], weights[:, axis]))
        return matrices

    def _colour_change(self, draws: Draws) -> tuple[torch.Tensor, torch.Tensor]:
        """The formula of `color_jitter`: a matrix [crop, to, from] and an offset [crop, 1, 1]."""
        brightness, contrast, saturation, hue, _ = draws.amounts.T[:, :, None, None]
        turned = hue.cos() * self.chroma + hue.sin() * self.quarter_turn
        matrix = brightness * contrast * (self.luma + saturation * turned)
        return matrix, 128 * brightness * (1 - contrast)

    def _jitter(self, crops: torch.Tensor, draws: Draws) -> torch.Tensor:
        matrix, offset = (part.to(self.dtype)[:, None] for part in self._colour_change(draws))
        red, green, blue = crops.view(self.rows, self.kind.side, 3, -1).split(1, dim=2)
        from_red, from_green, from_blue = matrix.split(1, dim=3)
        mixed = torch.addcmul(offset, red, from_red)
        return mixed.addcmul_(green, from_green).addcmul_(blue, from_blue).clamp_(0, 255)

    def _blur(self, crops: torch.Tensor, draws: Draws) -> torch.Tensor:
        side = self.kind.side
        taps = (self.exponents / draws.amounts[:, 4:] ** 2).softmax(1).to(self.dtype)
        blur = (taps @ self.shifts).view(self.rows, side, side)
        crops = blur @ crops.reshape(self.rows, side, 3 * side)
        return crops.view(self.rows, side * 3, side) @ blur.mT

    def reference(self, picture: torch.Tensor, draws: Draws, row: int) -> torch.Tensor:
        """One crop, made step by step in F32."""
        window = [int(number) for number in draws.corner[row].tolist() + draws.size[row].tolist()]
        crop = picture.permute(2, 0, 1).float()
        crop = functional.resized_crop(crop, *window, [self.kind.side] * 2, antialias=True)
        if self.kind.jitter_and_blur:
            matrix, offset = (part[row] for part in self._colour_change(draws))
            crop = (torch.einsum("tf,fyx->tyx", matrix, crop) + offset).clamp(0, 255)
            crop = functional.gaussian_blur(crop, [BLUR_TAPS] * 2, float(draws.amounts[row, 4]))
        if draws.flip[row]:
            crop = functional.horizontal_flip(crop)
        return functional.normalize(crop / 255, MEAN, DEVIATION)
