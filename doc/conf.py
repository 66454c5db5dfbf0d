import logging
import sys
from pathlib import Path

import skdpmi

sys.path.insert(0, str(Path(__file__).parent / "_ext"))

# Importing the theme turns on INFO messages for every library.
logging.basicConfig(level=logging.WARNING)

project = "skdpmi"
release = skdpmi.__version__
html_theme = "furo"
html_show_copyright = False
extensions = [
    "sphinx.ext.autosummary",
    "numpydoc",
    "sphinx_gallery.gen_gallery",
    "results",
    "command_help",
]
exclude_patterns = ["_build"]
templates_path = ["_templates"]
# Profile and profile would share a file where letter case does not count.
autosummary_filename_map = {"skdpmi.Profile": "skdpmi.Profile-class"}
autodoc_typehints = "none"
numpydoc_show_class_members = False
sphinx_gallery_conf = {
    "examples_dirs": "../examples",
    "gallery_dirs": "auto_examples",
    "abort_on_example_error": True,
    "download_all_examples": False,
    "capture_repr": (),
    "within_subsection_order": "FileNameSortKey",
}
