"""The command line's flags."""

import argparse
import ast
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any, NoReturn

from .._version import __version__

AddArgument = Callable[..., argparse.Action]
# The scorers' columns. A test holds these lists, which --help needs without importing the scorers.
MIXTURE_SCORERS = ["cpe", "component_count", "dpmi", "separation", "variance_ratio"]
SCORERS = [*MIXTURE_SCORERS, "bic_gmm", "context", "dip", "kmeans", "kurtosis", "monoscore"]
SCORERS += ["polysemanticity", "twonn", "w1"]


class _Parser(argparse.ArgumentParser):
    def __init__(self, **options: Any) -> None:
        super().__init__(allow_abbrev=False, **options)  # a later flag would break an abbreviation

    def error(self, message: str) -> NoReturn:
        self.exit(2, f"skdpmi: error: {message}. See {self.prog} --help.\n")


def _layers(text: str) -> list[int]:
    layers: list[int] = []
    for part in text.split(","):
        found = re.fullmatch(r"\s*(?:(-?\d+)|(\d{1,4})-(\d{1,4}))\s*", part)
        if not found:
            raise argparse.ArgumentTypeError(f"expected indices such as 0,6 or 0-3; got {text!r}")
        layers += [int(found[1])] if found[1] else range(int(found[2]), int(found[3]) + 1)
    return layers


def _limit(text: str) -> int | str | None:
    if not re.fullmatch(r"all|auto|\d+([,_]\d{3})*", text):
        raise argparse.ArgumentTypeError(f"expected a whole number or 'all'; got {text!r}")
    if text[0].isdigit():
        return int(text.replace(",", ""))
    return None if text == "all" else text


def _count(text: str) -> int | None:
    limit = _limit(text)
    if isinstance(limit, str):
        raise argparse.ArgumentTypeError(f"expected a whole number or 'all'; got {text!r}")
    return limit


def _names(text: str) -> list[str]:
    return [name.strip() for name in text.split(",") if name.strip()]


def _pairs(text: str) -> list[tuple[str, str]]:
    found = [re.fullmatch(r"\s*([^=\s]*)\s*=\s*([^=\s]+)\s*", part) for part in text.split(",")]
    if not all(found):
        raise argparse.ArgumentTypeError(f"expected NAME=VALUE,NAME=VALUE; got {text!r}")
    return [(pair[1], pair[2]) for pair in found if pair]


def _assignment(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not equals:
        raise argparse.ArgumentTypeError(f"expected NAME=VALUE; got {text!r}")
    return name.strip(), value.strip()


def _parameter(text: str) -> tuple[str, object]:
    name, value = _assignment(text)
    try:
        return name, ast.literal_eval(value)
    except (ValueError, SyntaxError):  # a word
        return name, value


def _device(text: str) -> int | str:
    return int(text) if text.isdigit() else text  # a GPU goes by its number


def _device_map(text: str) -> str | dict[str, int | str]:
    if "=" not in text:
        return text
    return {module: _device(device) for module, device in _pairs(text)}


def _max_memory(text: str) -> dict[int | str, str]:
    return {_device(device): size for device, size in _pairs(text)}


def build_parser() -> argparse.ArgumentParser:
    parser = _Parser(prog="skdpmi", description="Find a network's polysemantic neurons.")
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(dest="command", required=True)
    for name, summary, add_arguments in [
        ("profile", "score every neuron of a model, and write the report", _profile),
        ("layers", "list a model's sites and their widths", _list_layers),
        ("score", "score saved activations", _score),
        ("rescore", "fit a profile's mixtures again, without the model", _rescore),
        ("report", "rebuild a profile's report, without the model", _report),
        ("serve", "browse a profile of any size, and try it on your own inputs", _serve),
        ("find", "find a profile's concepts by words, by a column, or by likeness", _find),
        ("show", "show any neuron of a profile, with its examples", _show),
        ("compare", "compare two profiles of the same inputs, neuron by neuron", _compare),
    ]:
        command = commands.add_parser(name, help=summary, description=summary)
        add_arguments(command.add_argument)
        command.add_argument("--debug", action="store_true", help="show an error's traceback")
    return parser


def _model(add: AddArgument) -> None:
    add(
        "model",
        help="a Hugging Face name, a folder, torchvision:NAME, timm:NAME or transformer_lens:NAME",
    )
    add("--revision", help="a branch, tag or commit on the hub")
    add("--trust-remote-code", action="store_true", help="let the model's repository run its code")
    add("--allow-pickle", action="store_true", help="accept weights that exist only as pickles")
    add(
        "--device-map",
        type=_device_map,
        metavar="MAP",
        help="spread the model over devices and the disk: auto, or MODULE=DEVICE,...",
    )
    add(
        "--max-memory",
        type=_max_memory,
        metavar="SIZES",
        help="with --device-map, the most to use of each device, as in 0=20GiB,cpu=60GiB",
    )
    add("--offload-folder", type=Path, metavar="DIR", help="for weights that fit on no device")


def _scoring(add: AddArgument) -> None:
    add("--active-only", action="store_true", help="fit each neuron's positive values alone")
    add("--overwrite", action="store_true", help="replace an earlier result")
    add(
        "--jobs", type=int, default=-1, metavar="N", help="threads for scoring (default: all cores)"
    )
    add("--quiet", action="store_true", help="show no progress bars")


def _corpus(add: AddArgument) -> None:
    add(
        "--text",
        type=Path,
        action="append",
        metavar="PATH",
        help=".txt, .jsonl, .csv or .parquet, also as .gz or .zst; or a folder or a quoted glob. "
        "Repeat the flag for more (default: the model's own text or, if it cannot write, "
        "Python's language reference)",
    )
    add("--images", type=Path, metavar="DIR", help="a folder of images, instead of text")
    add("--dataset", metavar="NAME", help="stream this Hugging Face data set, or read a saved one")
    add("--split", help="the data set's split, if it has several")
    add("--dataset-config", metavar="NAME", help="the data set's configuration")
    add(
        "--column",
        default="text",
        help="the column that holds the texts, chats, ids or images (default: text)",
    )
    add(
        "--keep",
        action="append",
        metavar="COLUMN",
        help="show this other column with the examples and concepts; repeat the flag for more",
    )
    add(
        "--max-documents",
        type=int,
        metavar="N",
        help="read only the first N (default: all, or 100000 of a stream)",
    )


def _profile(add: AddArgument) -> None:
    _model(add)
    add("--out", type=Path, required=True, metavar="DIR", help="the folder of the result")
    _corpus(add)
    add(
        "--site",
        help="mlp_pre, mlp_post, mlp_in, mlp_out, residual, experts, a module path or a glob "
        "(default: mlp_pre, or residual without MLPs)",
    )
    add(
        "--sae",
        help="profile this autoencoder's latents, at its own site: a folder, RELEASE:ID of "
        "sae-lens, or OWNER/REPOSITORY:MODULE of eai-sparsify",
    )
    add("--layers", type=_layers, help="block indices, as in 0,6 or 0-3 (default: all)")
    add(
        "--neurons",
        type=_names,
        action="extend",
        metavar="NAMES",
        help="only these, as in 3:669,4:1080",
    )
    add(
        "--max-observations",
        type=_limit,
        default="auto",
        metavar="N",
        help="tokens or positions to sample, or all (default: 128000 tokens, or 20000 positions)",
    )
    add(
        "--measurements",
        type=_names,
        action="extend",
        metavar="NAMES",
        help="any of concepts, mixtures, significance and promoted, with commas "
        "(default: all but significance)",
    )
    add("--max-length", type=int, metavar="N", help="tokens in a passage (default: 128)")
    add(
        "--sampling",
        choices=["diverse", "uniform"],
        help="a passage from each text in turn (the default), or passages of 1,024 tokens that "
        "are all equally likely, as in profiles of format 1",
    )
    add("--halves", action="store_true", help="also give DPMI on two halves of the documents")
    add("--neurons-per-layer", type=int, metavar="N", help="keep a random sample of neurons")
    add(
        "--pooling", choices=["mean", "max", "first", "last"], help="one observation for each input"
    )
    add(
        "--capture",
        choices=["output", "input"],
        default="output",
        help="the side of a module to read",
    )
    add(
        "--call",
        type=int,
        metavar="N",
        help="the call to read, of a module that runs several times",
    )
    add("--tokenizer", help="a name or a folder, for a checkpoint saved without its tokenizer")
    add("--device", help="such as cuda (default: cpu)")
    add("--dtype", help="such as bfloat16 (default: float32)")
    add(
        "--batch-size",
        type=int,
        default=32,
        metavar="N",
        help="most inputs in a forward pass (default: 32)",
    )
    add("--seed", type=int, default=0, metavar="N", help="for all sampling (default: 0)")
    add("--scheduler", metavar="ADDRESS", help="share the corpus among this Dask cluster's workers")
    _scoring(add)


def _list_layers(add: AddArgument) -> None:
    _model(add)
    add("--site", help="list only this alias, module path or glob")


def _score(add: AddArgument) -> None:
    add("file", type=Path, help=".npy, .safetensors, .csv or .parquet")
    add("--out", type=Path, required=True, metavar="CSV", help="the file of scores")
    add("--rows", choices=["inputs", "neurons"], help="what the file's rows are (default: inputs)")
    add("--key", help="the tensor, or the column of vectors, to read of several")
    add(
        "--header",
        action=argparse.BooleanOptionalAction,
        help="whether a CSV's first row holds names (default: judge by the row)",
    )
    add(
        "--scores",
        nargs="+",
        choices=SCORERS,
        default=["dpmi"],
        metavar="NAME",
        help=f"any of {', '.join(SCORERS)} (default: dpmi)",
    )
    _scoring(add)


def _report(add: AddArgument) -> None:
    add("folder", type=Path, metavar="DIR", help="a profile")


def _serve(add: AddArgument) -> None:
    _report(add)
    add("--port", type=int, default=8000, metavar="N", help="0 takes a free one (default: 8000)")
    add(
        "--host",
        default="127.0.0.1",
        help="the address to listen on and answer at (default: 127.0.0.1, this machine alone). "
        "Whoever reaches another address can read the corpus and run the model",
    )
    add("--model", help="a name or a folder (default: the one that the profile records)")
    add("--tokenizer", help="a name or a folder (default: the one that the profile records)")
    add("--device", help="such as cuda (default: cpu)")
    add("--dtype", help="such as bfloat16 (default: float32)")
    add("--trust-remote-code", action="store_true", help="let the model's repository run its code")
    add("--allow-pickle", action="store_true", help="accept weights that exist only as pickles")


def _rescore(add: AddArgument) -> None:
    _report(add)
    add("--out", type=Path, required=True, metavar="DIR", help="the new result's folder")
    add(
        "--score",
        choices=MIXTURE_SCORERS,
        default="dpmi",
        metavar="NAME",
        help=f"one of {', '.join(MIXTURE_SCORERS)} (default: dpmi)",
    )
    add(
        "--set",
        type=_parameter,
        action="append",
        dest="parameters",
        metavar="NAME=VALUE",
        help="a parameter of the scorer, such as variance_prior=0.2; repeat the flag for more",
    )
    _scoring(add)


def _find(add: AddArgument) -> None:
    _report(add)
    add("words", nargs="*", help="the words that a concept's examples lie in")
    add(
        "--where",
        type=_assignment,
        action="append",
        metavar="COLUMN=VALUE",
        help="a value of a column that was kept; repeat the flag for more",
    )
    add("--like", metavar="PART", help="the same concept as this one, as in 3:669/0")
    add("--limit", type=_count, default=20, metavar="N", help="rows to print, or all (default: 20)")
    add("--out", type=Path, metavar="CSV", help="also write every row")
    add("--overwrite", action="store_true", help="replace the file that --out names")


def _show(add: AddArgument) -> None:
    _report(add)
    add("neuron", help="its label, or LAYER:INDEX")
    add("--json", action="store_true", help="print its scores, concepts and examples as JSON")
    add("--out", type=Path, metavar="HTML", help="where to write its page (default: in DIR)")
    add("--overwrite", action="store_true", help="replace the file that --out names")


def _compare(add: AddArgument) -> None:
    _report(add)
    add("other", type=Path, metavar="OTHER", help="another profile")
    add("--out", type=Path, metavar="CSV", help="also write every neuron's changes")
    add("--overwrite", action="store_true", help="replace an earlier result")
