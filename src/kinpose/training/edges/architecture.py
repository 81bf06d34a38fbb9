"""The edge network: a U-Net of about 125,000 weights, which does most of its work at a quarter of the resolution."""

import torch.nn.functional as F
from torch import Tensor, nn

ROUGH_LOGIT = 2.0  # Of the smoothed rough mask, which the network only corrects.


def _block(inputs: int, outputs: int, kernel: int = 3, stride: int = 1) -> nn.Sequential:
    convolution = nn.Conv2d(inputs, outputs, kernel, stride, (kernel - 1) // 2, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.ReLU())


class EdgeUNet(nn.Module):
    """Maps (n, 4, side, side) colours and a rough mask to (n, 1, side, side) logits. `side` is a multiple of 8."""

    def __init__(self) -> None:
        super().__init__()
        self.down2 = nn.Sequential(_block(4, 16, 4, 2), _block(16, 16))
        self.down4 = nn.Sequential(_block(16, 32, stride=2), _block(32, 32))
        self.down8 = nn.Sequential(_block(32, 64, stride=2), _block(64, 64), _block(64, 64), _block(64, 32, 1))
        self.up4 = nn.Sequential(_block(32, 32), _block(32, 16, 1))
        self.up2 = nn.Sequential(_block(16, 16), nn.Conv2d(16, 4, 3, padding=1))

    def forward(self, tiles: Tensor) -> Tensor:
        half = self.down2(tiles - 0.5)
        quarter = self.down4(half)
        quarter = self.up4(quarter + F.interpolate(self.down8(quarter), scale_factor=2))
        correction = F.pixel_shuffle(self.up2(half + F.interpolate(quarter, scale_factor=2)), 2)
        return correction + ROUGH_LOGIT * (2 * F.avg_pool2d(tiles[:, 3:], 5, 1, 2) - 1)
