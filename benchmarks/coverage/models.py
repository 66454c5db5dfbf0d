"""Compare every alias, in every block of many architectures, with a plain hook.

An architecture is read if each alias gives the hook's values, or is refused where the model has no
such tensor. The script fails if any gives other values, or if under 90% are read.
"""

import warnings
from functools import partial

import numpy as np
import pandas as pd
import tokenizers
import torch
import transformers
from PIL import Image
from torchvision.transforms.functional import to_tensor

from benchmarks.common import Benchmark
from benchmarks.coverage.zoo import ALL, ZOO
from skdpmi import ImageActivationExtractor, TextActivationExtractor

# Of different lengths, so that a batch of them is padded.
TEXTS = [" ".join(f"w{7 * i * n % 290 + 5}" for i in range(1, n)) for n in (6, 14, 9)]
QUICK = {
    "transformers": "gpt2 llama phi3 bert t5 mixtral deepseek_v3 lfm2 xlnet fnet clip yolos swin",
    "timm": "test_efficientnet eva02_tiny_patch14_224",
    "torchvision": "mobilenet_v3_small SwinTransformer",
}
TOLERANCE = 2e-3


def make_tokenizer():
    vocabulary = {f"w{i}": i for i in range(300)}
    backend = tokenizers.Tokenizer(tokenizers.models.WordLevel(vocabulary, "w3"))
    backend.pre_tokenizer = tokenizers.pre_tokenizers.WhitespaceSplit()
    return transformers.PreTrainedTokenizerFast(tokenizer_object=backend)


def hooked(sites, run):
    """The tensor at each of ``sites``, a dict of modules and sides, in one pass."""
    seen, handles = {}, []
    for key, (module, side) in sites.items():

        def keep(_, *values, key=key):
            value = values[-1]
            seen[key] = (value[0] if isinstance(value, tuple | list) else value).clone()

        hook = module.register_forward_pre_hook if side == "input" else module.register_forward_hook
        handles.append(hook(keep))
    with torch.no_grad():
        run()
    for handle in handles:
        handle.remove()
    return seen


def text_rows(architecture, tower, sites):
    """For each site, the rows to expect: those of each text run alone."""
    options = {"use_cache": False} if getattr(tower.config, "use_cache", False) else {}
    expected = {key: [] for key in sites}
    for tokens in make_tokenizer()(TEXTS)["input_ids"]:
        run = partial(tower, input_ids=torch.tensor([tokens]), **options)
        for key, tensor in hooked(sites, run).items():
            expected[key].append(tensor.flatten(0, -2)[: len(tokens)])
    return {key: torch.cat(rows) for key, rows in expected.items()}


def images_for(architecture):
    noise = np.random.default_rng(0).integers(256, size=(3, 12, 12, 3), dtype=np.uint8)
    return [Image.fromarray(pixels).resize((architecture.size,) * 2) for pixels in noise]


def image_rows(architecture, tower, sites):
    batch = torch.stack([to_tensor(image) for image in images_for(architecture)])
    expected = {}
    for (layer, alias), tensor in hooked(sites, lambda: tower(batch)).items():
        rows = tensor.movedim(1, -1) if alias in architecture.channels_first else tensor
        rows = rows.flatten(1, -2)
        rows = rows[:, architecture.n_leading : rows.shape[1] - architecture.n_trailing]
        expected[layer, alias] = rows.flatten(0, 1)
    return expected


def extractor_for(architecture):
    """Return an extractor of every observation, on a new copy of the architecture's model.

    A plain pass may change a model, as it does BigBird, so the hooks and skdpmi never share one.
    """
    model = architecture.build()
    options = {"rows": "inputs", "max_observations": None}
    if architecture.kind == "image":
        return ImageActivationExtractor(model, preprocess=to_tensor, **options)
    return TextActivationExtractor(
        model, tokenizer=make_tokenizer(), sampling="uniform", keep_special=True, **options
    )


def outcome(extractor, inputs, expected):
    try:
        found = extractor.transform(inputs)
    except ValueError as error:
        return ("absent", "") if expected is None else ("refused", str(error))
    if expected is None or found.shape != expected.shape:
        return "wrong", f"{found.columns[0]} has the shape {found.shape}"
    error = np.linalg.norm(found - expected.numpy()) / expected.norm().item()
    return (
        ("read", "") if error < TOLERANCE else ("wrong", f"{found.columns[0]} errs by {error:.2g}")
    )


def check(architecture):
    """Return an architecture's row, a dict with each alias's worst outcome over all blocks."""
    model = architecture.build()
    blocks = architecture.sites(model)
    sites = {}
    for layer, block_sites in enumerate(blocks):
        for alias, site in block_sites.items():
            sites[layer, alias] = site
    is_text = architecture.kind == "text"
    tower = model.get_submodule(architecture.tower)
    expected = (text_rows if is_text else image_rows)(architecture, tower, sites)
    extractor, inputs = extractor_for(architecture), TEXTS if is_text else images_for(architecture)
    row = {"library": architecture.library, "name": architecture.name, "kind": architecture.kind}
    row |= {"n_blocks": len(blocks), "reason": ""}
    for alias in ALL:
        results = []
        for layer in range(len(blocks) + 1):  # one past the last block, which must be refused
            extractor.set_params(site=alias, layers=[layer])
            results.append(outcome(extractor, inputs, expected.get((layer, alias))))
        worst = ("wrong", "refused", "read", "absent")
        row[alias], reason = min(results, key=lambda result: worst.index(result[0]))
        row["reason"] = row["reason"] or reason
    return row


def main():
    benchmark = Benchmark(
        "coverage",
        __doc__,
        add_arguments=lambda parser: parser.add_argument("--only", nargs="+", metavar="NAME"),
    )
    transformers.logging.set_verbosity_error()
    warnings.simplefilter("ignore")
    chosen = [a for a in ZOO if not benchmark.quick or a.name in QUICK[a.library].split()]
    if benchmark.args.only:
        chosen = [a for a in ZOO if a.name in benchmark.args.only]
    # An older transformers lacks the newest.
    chosen = [
        a for a in chosen if a.library != "transformers" or a.name in transformers.CONFIG_MAPPING
    ]
    table = pd.DataFrame(
        [benchmark.step(f"{a.library} {a.name} {a.kind}", check, a) for a in chosen]
    )
    wrong = (table[list(ALL)] == "wrong").any(axis=1)
    read = table[list(ALL)].isin(["read", "absent"]).all(axis=1)
    for row in table[~read].itertuples():
        print(f"{row.library} {row.name}: {row.reason}")
    print(f"{read.sum()} of {len(table)} architectures are read, and {wrong.sum()} are wrong.")
    if not benchmark.args.only:
        benchmark.save({"tolerance": TOLERANCE}, architectures=table)
    if wrong.any() or read.mean() < 0.9:
        raise SystemExit(1)


if __name__ == "__main__":
    main()
