"""The observations of an image are its patches, row by row, however a model holds them."""

import numpy as np
import pytest
import timm
import torch
import torchvision
import transformers as hf
from PIL import Image
from tiny_models import SIZES, assert_close, hooked, tiny
from torch import nn
from torchvision.transforms.functional import to_tensor

from skdpmi import ImageActivationExtractor

NOISE = np.random.default_rng(0).integers(256, size=(2, 16, 24, 3), dtype=np.uint8)
IMAGES = [Image.fromarray(pixels) for pixels in NOISE]
PIXELS = torch.stack([to_tensor(image) for image in IMAGES])


def read(model, images=IMAGES, **options):
    usual = {"site": "residual", "preprocess": to_tensor, "rows": "inputs"}
    return ImageActivationExtractor(model, **usual | options).transform(images)


class Rearranged(nn.Module):
    """4 by 6 patches, with as many channels as a row has patches."""

    def __init__(self, arrange):
        super().__init__()
        self.embed, self.arrange, self.dense = nn.Conv2d(3, 6, 4, 4), arrange, nn.Linear(6, 6)

    def forward(self, pixels):
        return self.dense(self.arrange(self.embed(pixels).permute(0, 2, 3, 1)))


def with_extra_tokens(grid):
    patches, extra = grid.flatten(1, 2), torch.ones(len(grid), 6, 6)
    return torch.cat([extra, patches[:, :12], extra, patches[:, 12:], extra], 1)


ARRANGEMENTS = {
    "channels-last": lambda grid: grid,
    "by-column": lambda grid: grid.transpose(1, 2).flatten(1, 2),
    "shuffled": lambda grid: grid.flatten(1, 2)[:, torch.arange(24) * 7 % 24],
    "extra-tokens": with_extra_tokens,
    "batch-last": lambda grid: grid.flatten(1, 2).transpose(0, 1),
    "windows": lambda grid: grid.reshape(-1, 2, 2, 2, 3, 6).transpose(2, 3).reshape(-1, 6, 6),
}


@pytest.mark.parametrize("name", ARRANGEMENTS)
def test_patches_are_found_however_they_are_arranged(name):
    model = Rearranged(ARRANGEMENTS[name])
    expected = model.dense(model.embed(PIXELS).permute(0, 2, 3, 1)).detach()
    assert_close(read(model, site="dense"), expected.flatten(0, 2))
    assert_close(read(model, site="dense", pooling="mean"), expected.mean((1, 2)))


def test_patches_that_fill_no_grid_are_refused():
    model = Rearranged(lambda grid: grid.flatten(1, 2)[:, :-1])
    with pytest.raises(ValueError, match="do not form a grid"):
        read(model, site="dense")
    assert read(model, site="dense", pooling="max").shape == (2, 6)


def test_a_masked_autoencoder_keeps_all_its_patches_in_place():
    sizes = SIZES | {"image_size": (16, 24), "patch_size": 4}
    model, whole = tiny("vit_mae", sizes), tiny("vit_mae", sizes, mask_ratio=0.0)
    block = next(m for m in whole.modules() if isinstance(m, nn.ModuleList))[0]
    expected = hooked(block, lambda: whole(PIXELS, noise=torch.arange(24.0).expand(2, -1)))
    assert_close(read(model, layers=0), expected[:, 1:].flatten(0, 1))
    assert model.config.mask_ratio == 0.75


def test_a_squeeze_excitation_is_neither_a_block_nor_an_mlp():
    model = torchvision.models.mobilenet_v3_small()
    extractor = ImageActivationExtractor(model, preprocess=to_tensor).fit(IMAGES)
    assert extractor.sites_ == [f"features.{number}" for number in range(1, 12)]


def test_a_timm_model_by_name_has_its_own_preprocessing():
    model = timm.create_model("resnet18.a1_in1k", pretrained=True).eval()
    transform = timm.data.create_transform(**timm.data.resolve_model_data_config(model))
    expected = hooked(model.layer2[0], lambda: model(transform(IMAGES[0])[None]))
    for name in (model, "timm:resnet18.a1_in1k", "timm/resnet18.a1_in1k"):
        found = read(name, IMAGES[:1], preprocess=None, layers=2)
        assert_close(found, expected[0].flatten(1).T)


def test_a_model_of_one_channel_gets_gray_images():
    model = tiny("vit", SIZES, num_channels=1, image_size=8, patch_size=4)
    processor = hf.ViTImageProcessor(size=8, image_mean=[0.4], image_std=[0.3])
    pixels = processor([image.convert("L") for image in IMAGES], return_tensors="pt")
    block = next(m for m in model.modules() if isinstance(m, nn.ModuleList))[0]
    expected = hooked(block, lambda: model(**pixels))[:, 1:].flatten(0, 1)
    assert_close(read(model, preprocess=processor, layers=0), expected)
    assert read(model, preprocess=None, layers=0).shape == expected.shape
