"""The command line's flags. Nothing heavy is imported here, so that ``--help`` is quick."""

import argparse
from pathlib import Path
from typing import Any, NoReturn

from .._version import __version__
from ._profile_flags import add_profile_flags
from ._shared_flags import (
    AddArgument,
    add_device_flags,
    add_model_flags,
    add_scoring_flags,
    add_trust_flags,
)
from ._values import (
    parse_assignment,
    parse_count,
    parse_layers,
    parse_parameter,
)

# The names of the scores that a profile's mixtures give.
MIXTURE_SCORERS = ["cpe", "component_count", "dpmi", "separation", "variance_ratio"]
# The names of all scores. They are written out, since --help must not import the scorers.
SCORERS = [
    *MIXTURE_SCORERS,
    "bic_gmm",
    "context",
    "dip",
    "kmeans",
    "kurtosis",
    "monoscore",
    "polysemanticity",
    "twonn",
    "w1",
]


class _Parser(argparse.ArgumentParser):
    """Parses flags that are written out in full, and reports a mistake in one line."""

    def __init__(self, **options: Any) -> None:
        """Pass ``options`` on to argparse."""
        super().__init__(allow_abbrev=False, **options)  # a later flag would break an abbreviation

    def error(self, message: str) -> NoReturn:
        """Print the message without the long usage, and exit with argparse's usual status."""
        self.exit(2, f"skdpmi: error: {message}. See {self.prog} --help.\n")


def build_parser() -> argparse.ArgumentParser:
    """Return the parser of all commands. It stores the chosen one's name as ``command``."""
    parser = _Parser(prog="skdpmi", description="Find a network's polysemantic neurons.")
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(dest="command", required=True)
    for name, summary, add_arguments in [
        ("profile", "score every neuron of a model, and write the report", add_profile_flags),
        ("layers", "list a model's sites and their widths", _add_layers_flags),
        ("score", "score saved activations", _add_score_flags),
        ("rescore", "fit a profile's mixtures again, without the model", _add_rescore_flags),
        ("report", "rebuild a profile's report, without the model", _add_folder),
        (
            "serve",
            "print an address with a secret, at which to browse a profile and try your own inputs",
            _add_serve_flags,
        ),
        (
            "find",
            "find a profile's concepts by words, by a column, or by likeness",
            _add_find_flags,
        ),
        ("show", "show any neuron of a profile, with its examples", _add_show_flags),
        (
            "compare",
            "compare two profiles of the same inputs, neuron by neuron",
            _add_compare_flags,
        ),
        (
            "circuit",
            "find the neurons behind a behaviour, and test them by removing them",
            _add_circuit_flags,
        ),
    ]:
        command = commands.add_parser(name, help=summary, description=summary)
        add_arguments(command.add_argument)
        command.add_argument("--debug", action="store_true", help="show an error's traceback")
    return parser


def _add_layers_flags(add: AddArgument) -> None:
    """Add the arguments of ``skdpmi layers``."""
    add_model_flags(add)
    add("--site", help="list only this alias, module path or glob")


def _add_score_flags(add: AddArgument) -> None:
    """Add the arguments of ``skdpmi score``."""
    add("file", type=Path, help=".npy, .safetensors, .csv or .parquet")
    add("--out", type=Path, required=True, metavar="CSV", help="the file of scores")
    add("--rows", choices=["inputs", "neurons"], help="what the file's rows are (default: inputs)")
    add("--key", help="the tensor, or the column of vectors, to read of several")
    add(
        "--documents",
        metavar="COLUMN",
        help="a table's column that names each row's text or image (default: what the file's "
        "shape or labels show)",
    )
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
    add_scoring_flags(add)


def _add_folder(add: AddArgument) -> None:
    """Add the folder of the profile to read."""
    add("folder", type=Path, metavar="DIR", help="a profile")


def _add_serve_flags(add: AddArgument) -> None:
    """Add the arguments of ``skdpmi serve``."""
    _add_folder(add)
    add("--port", type=int, default=8000, metavar="N", help="0 takes a free one (default: 8000)")
    add(
        "--host",
        default="127.0.0.1",
        help="the address to listen on and answer at (default: 127.0.0.1, this machine alone). "
        "At another, the secret and the corpus cross the network unencrypted",
    )
    add(
        "--model",
        help="a name or a folder with the profile's weights; others are refused (default: the "
        "one that the profile records)",
    )
    add("--tokenizer", help="a name or a folder (default: the one that the profile records)")
    add_device_flags(add)
    add_trust_flags(add)


def _add_rescore_flags(add: AddArgument) -> None:
    """Add the arguments of ``skdpmi rescore``."""
    _add_folder(add)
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
        type=parse_parameter,
        action="append",
        dest="parameters",
        metavar="NAME=VALUE",
        help="a parameter of the scorer, such as variance_prior=0.2; repeat the flag for more",
    )
    add_scoring_flags(add)


def _add_find_flags(add: AddArgument) -> None:
    """Add the arguments of ``skdpmi find``."""
    _add_folder(add)
    add("words", nargs="*", help="the words that a concept's examples lie in")
    add(
        "--where",
        type=parse_assignment,
        action="append",
        metavar="COLUMN=VALUE",
        help="a value of a column that was kept; repeat the flag for more",
    )
    add("--like", metavar="PART", help="the same concept as this one, as in 3:669/0")
    add(
        "--limit",
        type=parse_count,
        default=20,
        metavar="N",
        help="rows to print, or all (default: 20)",
    )
    add("--out", type=Path, metavar="CSV", help="also write every row")
    add("--overwrite", action="store_true", help="replace the file that --out names")


def _add_show_flags(add: AddArgument) -> None:
    """Add the arguments of ``skdpmi show``."""
    _add_folder(add)
    add("neuron", help="its label, LAYER:INDEX, or a name such as L3N957 or 3:957/0")
    add("--json", action="store_true", help="print its scores, concepts and examples as JSON")
    add("--out", type=Path, metavar="HTML", help="where to write its page (default: in DIR)")
    add("--overwrite", action="store_true", help="replace the file that --out names")


def _add_compare_flags(add: AddArgument) -> None:
    """Add the arguments of ``skdpmi compare``."""
    _add_folder(add)
    add("other", type=Path, metavar="OTHER", help="another profile")
    add(
        "--as-control",
        action="store_true",
        help="keep OTHER, which is the same model on another corpus, in DIR's summary and report",
    )
    add("--out", type=Path, metavar="CSV", help="also write every neuron's changes")
    add("--overwrite", action="store_true", help="replace an earlier result")


def _add_circuit_flags(add: AddArgument) -> None:
    """Add the arguments of ``skdpmi circuit``."""
    add_model_flags(add)
    add(
        "--prompts",
        type=Path,
        required=True,
        metavar="FILE",
        help="a .csv, .tsv, .jsonl or .parquet table with the columns prompt, answer and "
        "optionally against. A prompt is a text, a chat, or the path of an image",
    )
    add("--column", default="prompt", help="the column that holds the prompts (default: prompt)")
    add(
        "--concepts",
        type=Path,
        metavar="DIR",
        help="a profile, which says what the neurons mean. Only its neurons are then ranked",
    )
    add("--site", help="without --concepts, the neurons' site, as for profile")
    add("--layers", type=parse_layers, help="without --concepts, as in 0,6 or 0-3 (default: all)")
    add(
        "--test-share",
        type=float,
        default=0.5,
        metavar="SHARE",
        help="of the prompts, which are held out for the test (default: 0.5)",
    )
    add("--seed", type=int, default=0, metavar="N", help="for all sampling (default: 0)")
    add(
        "--limit",
        type=parse_count,
        default=10,
        metavar="N",
        help="neurons to print, or all (default: 10)",
    )
    add("--out", type=Path, metavar="DIR", help="also write the whole tables, and a plot")
    add("--overwrite", action="store_true", help="replace an earlier result")
    add("--tokenizer", help="a name or a folder, for a checkpoint saved without its tokenizer")
    add("--max-length", type=int, metavar="N", help="most tokens in a prompt (default: 1024)")
    add_device_flags(add)
    add("--batch-size", type=int, metavar="N", help="most prompts in a pass (default: 32)")
    add("--quiet", action="store_true", help="show no progress bars")
