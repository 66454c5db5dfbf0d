"""The kernels' cache on disk."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from skdpmi._utils import _compile

KERNEL = """
from .._utils._compile import kernel
from .constants import FACTOR

@kernel
def scaled(x):
    return FACTOR * x
"""
USE = "from toy.loops import scaled; print(scaled(1), sum(scaled.stats.cache_hits.values()))"


@pytest.fixture
def loops(tmp_path):
    """Return the folder of a package with one kernel, in a toy project laid out like ours."""
    folder = tmp_path / "toy" / "loops"
    utils = tmp_path / "toy" / "_utils"
    folder.mkdir(parents=True)
    utils.mkdir()
    shutil.copy(_compile.__file__, utils)
    (folder / "__init__.py").write_text(KERNEL)
    (folder / "constants.py").write_text("FACTOR = 2")
    return folder


def result_and_hits(loops, **environment):
    """Call the kernel in a new process, and return its result and its hits in the cache."""
    inherited = {name: value for name, value in os.environ.items() if name != "NUMBA_CACHE_DIR"}
    command = [sys.executable, "-B", "-c", USE]
    printed = subprocess.check_output(command, cwd=loops.parents[1], env=inherited | environment)
    return [int(number) for number in printed.split()]


def test_an_edit_to_another_file_compiles_again(loops):
    assert result_and_hits(loops) == [2, 0]
    assert result_and_hits(loops) == [2, 1]
    (loops / "constants.py").write_text("FACTOR = 3")
    assert result_and_hits(loops) == [3, 0]


def test_an_edit_to_a_shared_utility_compiles_again(loops):
    shared = loops.parent / "_utils" / "shared.py"
    shared.write_text("FACTOR = 2")
    (loops / "constants.py").write_text("from .._utils.shared import FACTOR")
    assert result_and_hits(loops) == [2, 0]
    shared.write_text("FACTOR = 3")
    assert result_and_hits(loops) == [3, 0]


def test_a_read_only_installation_and_home_still_have_a_cache(loops, tmp_path):
    # A file in the way stops root too, unlike a folder's permissions.
    blocked = loops / "__pycache__"
    blocked.touch()
    environment = {"HOME": str(blocked), "XDG_CACHE_HOME": str(blocked), "TMPDIR": str(tmp_path)}
    assert result_and_hits(loops, **environment) == [2, 0]
    assert result_and_hits(loops, **environment) == [2, 1]
    (cache,) = Path(tmp_path).glob("skdpmi-kernels-*")
    cache.chmod(0o777)  # anyone could have put code there
    assert result_and_hits(loops, **environment) == [2, 0]
