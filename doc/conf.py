import logging
import re

import skdpmi

# Importing the theme turns on INFO messages for every library.
logging.basicConfig(level=logging.WARNING)

project = "skdpmi"
release = skdpmi.__version__
html_theme = "furo"
html_show_copyright = False
extensions = ["myst_parser", "sphinx_gallery.gen_gallery"]
exclude_patterns = ["_build"]
myst_enable_extensions = ["dollarmath"]
myst_heading_anchors = 3
sphinx_gallery_conf = {
    "examples_dirs": "../examples",
    "gallery_dirs": "auto_examples",
    "abort_on_example_error": True,
    "download_all_examples": False,
    "capture_repr": (),
    "within_subsection_order": "FileNameSortKey",
}


def add_navigation(app, name, source):
    """The sidebar follows the first page's links, so that page needs no markup of Sphinx's."""
    if name != "index":
        return
    for section in source[0].split("\n## ")[1:]:
        caption = section.partition("\n")[0]
        pages = re.findall(r"\]\(([\w/]+)\.md\)", section)
        if caption == "Guide":
            pages.append("auto_examples/index")
        source[0] += "\n".join(
            ["", "```{toctree}", ":hidden:", f":caption: {caption}", *pages, "```", ""]
        )


def setup(app):
    app.connect("source-read", add_navigation)
