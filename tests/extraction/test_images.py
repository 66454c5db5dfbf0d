import numpy as np
import pytest
import torch
from PIL import Image

from skdpmi import ImageActivationExtractor, TextActivationExtractor
from skdpmi.corpus import list_images, read_image


@pytest.mark.parametrize(
    ("image", "name", "shown"),
    [
        (Image.new("L", (4, 4), 90), "a.png", (90, 90, 90)),
        (Image.new("I;16", (4, 4), 90 * 256), "a.png", (90, 90, 90)),
        (Image.new("I", (4, 4), 90 * 256), "a.tif", (90, 90, 90)),
        (Image.new("F", (4, 4), 90 / 255), "a.tif", (90, 90, 90)),
        (Image.new("RGB", (4, 4), "red").convert("P"), "a.gif", (255, 0, 0)),
        (Image.new("RGBA", (4, 4), (0, 0, 0, 0)), "a.png", (255, 255, 255)),
        (Image.new("CMYK", (4, 4), (255, 0, 0, 0)), "a.jpg", (0, 255, 255)),
    ],
)
def test_images_are_read_as_a_viewer_shows_them(image, name, shown, tmp_path):
    image.save(tmp_path / name)
    assert read_image(tmp_path / name).getpixel((1, 1)) == pytest.approx(shown, abs=2)


def test_an_image_without_a_known_white_is_not_made_blank():
    with pytest.raises(ValueError, match="float32 from -3 to -3"):
        read_image(Image.new("F", (4, 4), -3))


def test_links_are_followed_once(image_folder, tmp_path):
    (tmp_path / "links").mkdir()
    for name, target in {"a": image_folder, "b": image_folder, "loop": tmp_path / "links"}.items():
        (tmp_path / "links" / name).symlink_to(target)
    assert list_images(tmp_path / "links") == [tmp_path / f"links/a/{n}.png" for n in range(8)]


def test_a_photo_is_turned_upright(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.new("RGB", (8, 4)).save(tmp_path / "a.jpg", exif=exif)
    assert read_image(tmp_path / "a.jpg").size == (4, 8)


def test_stray_and_corrupt_files_are_named(resnet_folder, image_folder):
    (image_folder / "notes.txt").write_text("a")
    (image_folder / "3.png").write_bytes((image_folder / "3.png").read_bytes()[:200])
    extractor = ImageActivationExtractor(resnet_folder)
    with (
        pytest.warns(UserWarning, match="notes.txt"),
        pytest.warns(UserWarning, match="3.png is corrupt"),
    ):
        assert set(extractor.origins(image_folder)["file"]) == {
            f"{i}.png" for i in range(8) if i != 3
        }
    with pytest.raises(ValueError, match=r"3\.png is corrupt"):
        extractor.set_params(pooling="mean").transform(sorted(image_folder.glob("*.png")))


def test_a_corrupt_first_image_does_not_set_the_size(resnet_folder, image_folder):
    def unscaled(image):
        return torch.tensor(np.array(image)).permute(2, 0, 1) / 255

    extractor = ImageActivationExtractor(resnet_folder, preprocess=unscaled)
    files = sorted(image_folder.iterdir())
    expected = extractor.transform(files[1:])
    files[0].write_bytes(files[0].read_bytes()[:200])
    with pytest.warns(UserWarning, match="0.png is corrupt"):
        np.testing.assert_allclose(extractor.transform(files), expected, atol=1e-5)


def test_sampled_positions_and_batching(resnet_folder, images):
    whole = ImageActivationExtractor(resnet_folder, batch_size=1).transform(images)
    extractor = ImageActivationExtractor(resnet_folder, max_observations=40)
    sample = extractor.transform(images)
    assert extractor.origins(images)["source"].value_counts().tolist() == [5] * 8
    np.testing.assert_allclose(sample, whole[sample.columns], atol=1e-5)


def test_the_wrong_kind_of_input_is_named(resnet_folder, gpt2_folder, images):
    with pytest.raises(ValueError, match="takes images, not texts"):
        TextActivationExtractor(resnet_folder).transform(["a text"])
    with pytest.raises(ValueError, match="takes texts, not images"):
        ImageActivationExtractor(gpt2_folder).transform(images)
