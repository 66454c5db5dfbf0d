"""The flags that several commands share."""

import argparse
from collections.abc import Callable
from pathlib import Path

from ._values import parse_device_map, parse_max_memory

AddArgument = Callable[..., argparse.Action]
"""The method ``add_argument`` of one command's parser."""


def add_trust_flags(add: AddArgument) -> None:
    """Add the flags that let a model's files run code."""
    add("--trust-remote-code", action="store_true", help="let the model's repository run its code")
    add("--allow-pickle", action="store_true", help="accept weights that exist only as pickles")


def add_device_flags(add: AddArgument) -> None:
    """Add the flags that say where and in what precision a model runs."""
    add("--device", help="such as cuda (default: cpu)")
    add("--dtype", help="such as bfloat16 (default: float32)")


def add_model_flags(add: AddArgument) -> None:
    """Add the model, and the flags that say how to load it."""
    add(
        "model",
        help="a Hugging Face name, a folder, torchvision:NAME, timm:NAME or transformer_lens:NAME",
    )
    add("--revision", help="a branch, tag or commit on the hub")
    add_trust_flags(add)
    add(
        "--device-map",
        type=parse_device_map,
        metavar="MAP",
        help="spread the model over devices and the disk: auto, or MODULE=DEVICE,...",
    )
    add(
        "--max-memory",
        type=parse_max_memory,
        metavar="SIZES",
        help="with --device-map, the most to use of each device, as in 0=20GiB,cpu=60GiB",
    )
    add("--offload-folder", type=Path, metavar="DIR", help="for weights that fit on no device")


def add_scoring_flags(add: AddArgument) -> None:
    """Add the flags that all commands which fit mixtures share."""
    add("--active-only", action="store_true", help="fit each neuron's positive values alone")
    add("--overwrite", action="store_true", help="replace an earlier result")
    add(
        "--jobs", type=int, default=-1, metavar="N", help="threads for scoring (default: all cores)"
    )
    add("--quiet", action="store_true", help="show no progress bars")
