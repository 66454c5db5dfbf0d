"""Directives that show the files in benchmarks/results, so that no figure is copied by hand.

``.. result-table:: NAME`` and ``.. result-plot:: NAME`` call the function of that name.
"""

from pathlib import Path

import our_tables
import paper_tables
import plots
from docutils import nodes
from docutils.statemachine import StringList
from sphinx.util.docutils import SphinxDirective


class Result(SphinxDirective):
    required_arguments = 1
    final_argument_whitespace = True

    def render(self, lines):
        self.env.note_reread()
        container = nodes.container()
        self.state.nested_parse(StringList(lines), 0, container)
        return container.children


class ResultTable(Result):
    def run(self):
        name, *arguments = self.arguments[0].split()
        table = (getattr(our_tables, name, None) or getattr(paper_tables, name))(*arguments)
        rows = table.to_csv(index=False, float_format="%.3g").splitlines()
        return self.render(
            [".. csv-table::", "   :header-rows: 1", "", *(f"   {row}" for row in rows)]
        )


class ResultPlot(Result):
    def run(self):
        name = self.arguments[0]
        path = Path(self.env.srcdir, "generated", f"{name}.png")
        path.parent.mkdir(exist_ok=True)
        draw = getattr(plots, name)
        draw().savefig(path, dpi=110)
        return self.render([f".. image:: /generated/{name}.png", f"   :alt: {draw.__doc__}"])


def setup(app):
    app.add_directive("result-table", ResultTable)
    app.add_directive("result-plot", ResultPlot)
