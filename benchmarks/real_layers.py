"""Real activations for the benchmarks, each extracted once in a resumable step.

Texts are sampled uniformly, in long passages, as in the paper.
"""

from benchmarks.common import by_module
from skdpmi.extraction import ImageActivationExtractor, TextActivationExtractor

GPT2, VIT, RESNET = "openai-community/gpt2", "google/vit-base-patch16-224", "microsoft/resnet-50"

PYTHIA, SMOLLM = "EleutherAI/pythia-70m", "HuggingFaceTB/SmolLM2-135M"

_LANGUAGE = {"pre": "mlp_pre", "post": "mlp_post"}
_VISION = {"pre": "mlp_pre", "post": "*.activation_fn", "out": "mlp_out"}
_RESIDUAL = {"pre": "encoder.stages.*.layers.*.activation", "post": "residual"}
# Model: (modality, blocks, sites before and after the nonlinearity, the paper's site in E.1).
ARCHITECTURES = {
    GPT2: ("language", 12, _LANGUAGE, "pre"),
    "openai-community/gpt2-medium": ("language", 24, _LANGUAGE, "pre"),
    "EleutherAI/pythia-1.4b": ("language", 24, _LANGUAGE, "pre"),
    RESNET: ("vision", 16, _RESIDUAL, "post"),
    VIT: ("vision", 12, _VISION, "out"),
    "openai/clip-vit-base-patch32": ("vision+language", 12, _VISION, "out"),
}
CONTEXT_LAYERS = {
    GPT2: (0, 2, 4, 8, 10),
    "EleutherAI/pythia-160m": (2, 4, 6, 8, 10),
    VIT: (2, 4, 6, 8, 10),
}


def _extractor_and_inputs(benchmark, model, **options):
    """Return the extractor for a model's kind of input, and the benchmark's corpus of that kind."""
    if model in (VIT, RESNET) or "clip" in model:
        # CLIP's publisher has only pickled weights.
        extractor = ImageActivationExtractor(model, allow_pickle="clip" in model, **options)
        return extractor, benchmark.images()
    extractor = TextActivationExtractor(model, sampling="uniform", max_length=512, **options)
    return extractor, benchmark.texts()


def sampled_sites(benchmark, model):
    """{site: {layer: frame}} for 128 neurons in each of six evenly spaced blocks."""
    _, n_blocks, sites, _ = ARCHITECTURES[model]
    layers = [round(i * (n_blocks - 1) / 5) for i in range(6)]
    extractor, inputs = _extractor_and_inputs(
        benchmark,
        model,
        site=list(sites.values()),
        layers=layers,
        capture="input" if model == RESNET else "output",
        neurons_per_layer=benchmark.size(128, 6),
        max_observations=benchmark.size(5000, 200),
    )
    frames = iter(by_module(benchmark.step(f"activations of {model}", extractor.transform, inputs)))
    return {site: {layer: next(frames) for layer in layers} for site in sites}


def whole_layers(benchmark, model):
    """{layer: (its neurons after the nonlinearity, its MLP's input)}, and the origins."""
    layers = benchmark.size(CONTEXT_LAYERS[model], CONTEXT_LAYERS[model][:1])
    extractor, inputs = _extractor_and_inputs(
        benchmark,
        model,
        site=["mlp_post", "mlp_in"],
        layers=layers,
        max_observations=benchmark.size(20_000, 2000),
    )
    frames = by_module(benchmark.step(f"activations of {model}", extractor.transform, inputs))
    origins = benchmark.step(f"origins of {model}", extractor.origins, inputs)
    return dict(zip(layers, zip(frames, frames[len(layers) :]))), origins


def gpt2_neurons(benchmark, site, layers, n_neurons, n_observations=5000):
    """Return a frame of ``n_neurons`` random neurons of each layer, by ``n_observations``."""
    extractor = TextActivationExtractor(
        GPT2,
        site=site,
        layers=layers,
        neurons_per_layer=n_neurons,
        sampling="uniform",
        max_observations=n_observations,
    )
    label = f"{site} {' '.join(map(str, layers))} of {n_neurons} by {n_observations}"
    return benchmark.step(label, extractor.transform, benchmark.texts())
