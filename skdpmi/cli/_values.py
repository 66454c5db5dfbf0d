"""Turn the text after a flag into the value that the library takes."""

import ast
import re
from argparse import ArgumentTypeError


def parse_layers(text: str) -> list[int]:
    """Return the indices in a text like "0,6", "0-3" or "-1". A range includes its end."""
    layers: list[int] = []
    for part in text.split(","):
        part = part.strip()
        if re.fullmatch(r"-?\d+", part):
            layers.append(int(part))
        elif re.fullmatch(r"\d{1,4}-\d{1,4}", part):  # a longer range could fill the memory
            first, last = part.split("-")
            layers.extend(range(int(first), int(last) + 1))
        else:
            raise ArgumentTypeError(f"expected indices such as 0,6 or 0-3; got {text!r}")
    return layers


def parse_count(text: str) -> int | None:
    """Return the whole number in a text like "128000" or "128,000", or None for "all"."""
    if text == "all":
        return None
    if not re.fullmatch(r"\d+([,_]\d{3})*", text):
        raise ArgumentTypeError(f"expected a whole number or 'all'; got {text!r}")
    return int(text.replace(",", ""))


def parse_count_or_auto(text: str) -> int | str | None:
    """Return "auto" for "auto", None for "all", and else the whole number in the text."""
    if text == "auto":
        return text
    return parse_count(text)


def parse_names(text: str) -> list[str]:
    """Return the names between the commas of a text."""
    return [name.strip() for name in text.split(",") if name.strip()]


def parse_assignment(text: str) -> tuple[str, str]:
    """Return the name and the value in "NAME=VALUE"."""
    name, equals, value = text.partition("=")
    if not equals:
        raise ArgumentTypeError(f"expected NAME=VALUE; got {text!r}")
    return name.strip(), value.strip()


def parse_parameter(text: str) -> tuple[str, object]:
    """Return the name and the value in "NAME=VALUE", the value as a Python literal if it is one."""
    name, value = parse_assignment(text)
    try:
        return name, ast.literal_eval(value)
    except (ValueError, SyntaxError):  # a word
        return name, value


def parse_device_map(text: str) -> str | dict[str, int | str]:
    """Return a word like "auto" as it is, and "MODULE=DEVICE,..." as each module's device."""
    if "=" not in text:
        return text
    return {module: _device(device) for module, device in _values_by_name(text).items()}


def parse_max_memory(text: str) -> dict[int | str, str]:
    """Return the size for each device in a text like "0=20GiB,cpu=60GiB"."""
    return {_device(device): size for device, size in _values_by_name(text).items()}


def _values_by_name(text: str) -> dict[str, str]:
    """Return "NAME=VALUE,NAME=VALUE" as a dict. A name may be empty, as a whole model's is."""
    values = {}
    for part in text.split(","):
        found = re.fullmatch(r"\s*([^=\s]*)\s*=\s*([^=\s]+)\s*", part)
        if not found:
            raise ArgumentTypeError(f"expected NAME=VALUE,NAME=VALUE; got {text!r}")
        values[found[1]] = found[2]
    return values


def _device(text: str) -> int | str:
    """Return a GPU's number as an integer, and any other device's name as it is."""
    return int(text) if text.isdigit() else text
