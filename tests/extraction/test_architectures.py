"""Each extractor against a plain forward hook, on a module that the test finds by itself."""

import numpy as np
import pytest
import torch
import torchvision
import transformers as hf

from skdpmi import ImageActivationExtractor, TextActivationExtractor

SIZES = {
    "hidden_size": 16,
    "intermediate_size": 40,
    "num_hidden_layers": 2,
    "num_attention_heads": 2,
}
TEXT, VISION = SIZES | {"vocab_size": 400}, SIZES | {"image_size": 32, "patch_size": 8}
CLIP = hf.CLIPConfig(
    text_config=TEXT | {"bos_token_id": 0, "eos_token_id": 0}, vision_config=VISION
)


def hooked(module, run, side="output"):
    seen = []

    def keep(_, inputs, output):
        value = inputs if side == "input" else output
        seen.append((value[0] if isinstance(value, tuple) else value).clone())

    with module.register_forward_hook(keep), torch.no_grad():
        run()
    return seen[0][0].numpy()


def mlp_sites(block, hidden):
    """{alias: (module, side)}, from the shapes of a block's weights."""
    dense = [
        m
        for m in block.modules()
        if getattr(m, "weight", torch.ones(1)).ndim == 2 and hidden in m.weight.shape
    ]
    return {
        "mlp_in": (dense[0], "input"),
        "mlp_pre": (dense[0], "output"),
        "mlp_post": (dense[-1], "input"),
        "mlp_out": (dense[-1], "output"),
        "residual": (block, "output"),
    }


def second_block(tower):
    return next(m for m in tower.modules() if isinstance(m, torch.nn.ModuleList))[1]


def check_text(model, tower, hidden, tokenizer):
    text = "The river bank."
    ids = torch.tensor([tokenizer(text)["input_ids"]])
    for site, (module, side) in mlp_sites(second_block(tower), hidden).items():
        extractor = TextActivationExtractor(
            model, site=site, layers=[1], keep_special=True, tokenizer=tokenizer
        )
        found = extractor.transform(
            [text, "A longer text, so that the first is padded. " * 2]
        ).to_numpy()
        expected = hooked(module, lambda: tower(input_ids=ids), side)
        np.testing.assert_allclose(found.T[: ids.shape[1]], expected, atol=2e-3, rtol=1e-3)


def check_image(model, tower, image, pixels, sites, **options):
    for site, (module, side) in sites.items():
        found = ImageActivationExtractor(
            model, site=site, layers=[1], max_observations=None, **options
        ).transform([image])
        expected = hooked(module, lambda: tower(pixels), side)
        expected = expected.reshape(len(expected), -1) if expected.ndim == 3 else expected[1:].T
        np.testing.assert_allclose(found, expected, atol=1e-4)


@pytest.mark.parametrize(
    "config",
    [
        hf.GPT2Config(vocab_size=400, n_embd=16, n_inner=40, n_layer=2, n_head=2),
        hf.GPTNeoXConfig(**TEXT),
        hf.BertConfig(**TEXT),
        hf.LlamaConfig(**TEXT),
        CLIP,
    ],
    ids=lambda config: config.model_type,
)
def test_tiny_language_models(config, tokenizer):
    config.initializer_range = 0.3
    model = hf.AutoModel.from_config(config).eval()
    check_text(model, getattr(model, "text_model", model), 40, tokenizer)


@pytest.mark.parametrize(
    ("name", "hidden"),
    [
        ("openai-community/gpt2", 3072),
        ("EleutherAI/pythia-70m", 2048),
        ("google-bert/bert-base-uncased", 3072),
    ],
)
def test_real_language_models(name, hidden):
    model = hf.AutoModel.from_pretrained(name, dtype=torch.float32)
    check_text(model, model, hidden, hf.AutoTokenizer.from_pretrained(name))


def test_a_gated_mlp_gives_the_product(tokenizer):
    model = hf.LlamaModel(hf.LlamaConfig(**TEXT, initializer_range=0.3))
    gate, up, post = (
        torch.tensor(
            TextActivationExtractor(model, site=site, tokenizer=tokenizer)
            .transform(["a b c"])
            .to_numpy()
        )
        for site in ("mlp_pre", "*.up_proj", "mlp_post")
    )
    torch.testing.assert_close(post, torch.nn.functional.silu(gate) * up)


def test_an_encoder_decoder_runs_its_encoder(tokenizer):
    model = hf.T5Model(
        hf.T5Config(vocab_size=400, d_model=16, d_ff=40, d_kv=8, num_layers=2, num_heads=2)
    )
    found = TextActivationExtractor(model, tokenizer=tokenizer).transform(["a b c"])
    assert found.index.str.startswith("encoder.").sum() == len(found) == 80


@pytest.mark.parametrize(
    "make",
    [
        lambda: hf.ViTModel(hf.ViTConfig(**VISION)),
        lambda: hf.CLIPModel(CLIP),
        lambda: torchvision.models.VisionTransformer(32, 8, 2, 2, 16, 40),
    ],
    ids=["vit", "clip", "torchvision"],
)
def test_tiny_vision_transformers(make, images):
    model, preprocess = make().eval(), torchvision.transforms.ToTensor()
    tower, image = getattr(model, "vision_model", model), images[0].resize((32, 32))
    block = model.encoder.layers[1] if hasattr(model, "heads") else second_block(tower)
    check_image(
        model, tower, image, preprocess(image)[None], mlp_sites(block, 40), preprocess=preprocess
    )


def test_torchvision_resnet_with_its_usual_preprocessing(images):
    model = torchvision.models.resnet50().eval()
    pixels = torchvision.models.ResNet50_Weights.IMAGENET1K_V1.transforms()(images[0])[None]
    check_image(model, model, images[0], pixels, {"residual": (model.layer1[1], "output")})
    with pytest.raises(ValueError, match=r"runs 3 times.*call=2 has shape"):
        ImageActivationExtractor(model, site="layer1.0.relu").transform(images[:1])
    last_call = ImageActivationExtractor(model, site="layer1.0.relu", call=-1).transform(images[:1])
    assert np.array_equal(
        last_call, ImageActivationExtractor(model, layers=[0]).transform(images[:1])
    )


def test_a_torchvision_name_brings_its_weights_own_preprocessing(images, monkeypatch):
    model = torchvision.models.resnet18().eval()
    monkeypatch.setattr(torchvision.models, "get_model", lambda name, weights: model)
    pixels = torchvision.models.ResNet18_Weights.DEFAULT.transforms()(images[0])[None]
    check_image(
        "torchvision:resnet18", model, images[0], pixels, {"residual": (model.layer1[1], "output")}
    )


@pytest.mark.parametrize("name", ["microsoft/resnet-50", "google/vit-base-patch16-224"])
def test_real_vision_models(name, images):
    model = hf.AutoModelForImageClassification.from_pretrained(name)
    pixels = hf.AutoImageProcessor.from_pretrained(name)(images[0], return_tensors="pt")[
        "pixel_values"
    ]
    if "resnet" in name:
        sites = {"residual": (model.resnet.encoder.stages[0].layers[1], "output")}
    else:
        sites = mlp_sites(second_block(model), 3072)
    check_image(name, model, images[0], pixels, sites)
