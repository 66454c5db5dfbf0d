"""A directive that shows ``skdpmi COMMAND --help``, so that the manual cannot fall behind it."""

import contextlib
import io

from docutils import nodes
from docutils.parsers.rst import Directive

from skdpmi.cli import main


class CommandHelp(Directive):
    required_arguments = 1

    def run(self):
        with contextlib.redirect_stdout(io.StringIO()) as printed, contextlib.suppress(SystemExit):
            main([self.arguments[0], "--help"])
        return [nodes.literal_block(text=printed.getvalue(), language="text")]


def setup(app):
    app.add_directive("command-help", CommandHelp)
