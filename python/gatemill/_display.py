# SPDX-License-Identifier: Apache-2.0
"""HTML for notebooks. All text is escaped, since names come from users' files."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from ._library import Path

_COLOURS = ("#4477aa", "#66ccee", "#228833", "#ccbb44", "#ee6677", "#aa3377", "#999999")


def cell(value: object) -> str:
    if isinstance(value, float):
        return f"{value:.4g}"
    return f"{value:,}" if type(value) is int else str(value)


def _escaped(value: object) -> str:
    import html  # here, as it is slow to import

    # Jupyter would typeset what lies between two dollars.
    return html.escape(cell(value)).replace("$", "<span>$</span>")


def table(title: str, rows: Iterable[Sequence[object]], headings: Sequence[str] = ()) -> str:
    def line(tag: str, cells: Sequence[object]) -> str:
        return "<tr>" + "".join(f"<{tag}>{_escaped(text)}</{tag}>" for text in cells) + "</tr>"

    head = f"<thead>{line('th', headings)}</thead>" if headings else ""
    body = "".join(line("td", row) for row in rows)
    return f"<p><b>{_escaped(title)}</b></p><table>{head}<tbody>{body}</tbody></table>"


def records(title: str, entries: Sequence[Mapping[str, object]]) -> str:
    if not entries:
        return ""
    headings = [name.replace("_", " ") for name in entries[0]]
    return table(title, [list(entry.values()) for entry in entries], headings)


def bars(title: str, seconds: Mapping[str, float]) -> str:
    """A bar for each time, on one scale."""
    longest = max(seconds.values(), default=0)
    if longest <= 0:
        return ""
    lines = [
        f"<tr><td>{_escaped(name)}</td><td>{1e3 * value:.4g} ms</td>"
        f'<td><div style="background:{_COLOURS[index % len(_COLOURS)]};height:1em;'
        f'width:{20 * value / longest:.2f}em"></div></td></tr>'
        for index, (name, value) in enumerate(seconds.items())
    ]
    return f"<p><b>{_escaped(title)}</b></p><table>{''.join(lines)}</table>"


class Listing(list[dict[str, Any]]):
    """A list of dictionaries, which a notebook shows as a table."""

    def __init__(self, title: str, entries: Iterable[dict[str, Any]]) -> None:
        super().__init__(entries)
        self.title = title

    def _repr_html_(self) -> str:
        return records(self.title, self)


class Plot(str):
    """The text of an SVG picture, which a notebook draws."""

    def _repr_svg_(self) -> str:
        return str(self)


def plot(draw: Callable[[Path], None], path: Path | None) -> Plot:
    """Has the library draw into `path`, or into a file that is not kept."""
    import tempfile  # here, as it is slow to import

    with tempfile.TemporaryDirectory() as folder:
        target = os.path.join(folder, "plot.svg") if path is None else path
        draw(target)
        with open(target, encoding="utf-8") as file:
            return Plot(file.read())
