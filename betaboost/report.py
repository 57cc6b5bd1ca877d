"""Summaries that read well as text and in a notebook."""

from collections.abc import Mapping
from html import escape

import pandas as pd


class Report(str):
    """Text that a notebook shows as tables."""

    html: str

    def __repr__(self) -> str:
        return str(self)

    def _repr_html_(self) -> str:
        return self.html


def make_report(title: str, facts: Mapping[str, str], tables: Mapping[str, pd.DataFrame]) -> Report:
    """The tables hold text, and their first column names the row."""
    facts_table = [[name, value] for name, value in facts.items()]
    text = [title, *_align(facts_table, n_left=2)]
    html = [f"<p><b>{escape(title)}</b></p>", _html_table([], facts_table)]
    for heading, table in tables.items():
        header, rows = list(table.columns), table.to_numpy().tolist()
        text += ["", heading, *_align([header, *rows], n_left=1)]
        html += [f"<p><b>{escape(heading)}</b></p>", _html_table(header, rows)]
    report = Report("\n".join(text))
    # The classes stop notebooks from reading a name with two dollar signs as mathematics.
    report.html = f'<div class="tex2jax_ignore mathjax_ignore">{"".join(html)}</div>'
    return report


def _align(rows: list[list[str]], n_left: int) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    formats = [f"{{:{'<' if j < n_left else '>'}{width}}}" for j, width in enumerate(widths)]
    return ["  " + "  ".join(formats).format(*row).rstrip() for row in rows]


def _html_table(header: list[str], rows: list[list[str]]) -> str:
    def row(cells: list[str], tag: str) -> str:
        styles = [' style="text-align:left"'] + [""] * len(cells)
        pairs = zip(styles, cells, strict=False)
        return "<tr>" + "".join(f"<{tag}{s}>{escape(cell)}</{tag}>" for s, cell in pairs) + "</tr>"

    head = row(header, "th") if header else ""
    return f"<table>{head}{''.join(row(cells, 'td') for cells in rows)}</table>"
