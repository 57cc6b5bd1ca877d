"""The look that the displays share. No global matplotlib setting is changed."""

from collections.abc import Iterable, Sequence
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes

#: Okabe and Ito's colours, which stay distinct for colour-blind readers.
COLOURS = ("#0072B2", "#E69F00", "#009E73", "#D55E00", "#CC79A7", "#56B4E9", "#000000")
BLUE, GREY, LIGHT_GREY = COLOURS[0], "#666666", "#CCCCCC"

_LONGEST_NAME = 80
_INCHES_PER_LETTER = 0.075


def colour(index: int) -> str:
    return COLOURS[index % len(COLOURS)]


def percent(share: float, position: float = 0) -> str:
    """A share as a percentage; also a tick formatter."""
    return f"{100 * share:g}%"


def plain(name: object) -> str:
    """A name on one line, of a length that fits, with no `$` to start a formula."""
    text, half = " ".join(str(name).split()), _LONGEST_NAME // 2
    if len(text) > _LONGEST_NAME:
        text = f"{text[:half]}…{text[1 - half :]}"
    return text.replace("$", r"\$")


def text_width(names: Iterable[object]) -> float:
    """About how many inches the longest name takes."""
    return _INCHES_PER_LETTER * max((len(plain(name)) for name in names), default=0)


def axes_for(ax: Axes | None, width: float = 5.2, height: float = 3.6) -> Axes:
    """The caller's axes, or those of a new figure of this size in inches."""
    if ax is None:
        ax = plt.subplots(figsize=(width, height), layout="constrained")[1]
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def bar_axes(ax: Axes | None, names: Sequence[object], row_height: float) -> Axes:
    """Axes for horizontal bars of shares, with a row for each name from the top down."""
    ax = axes_for(ax, 4.2 + text_width(names), 1.1 + row_height * max(len(names), 4))
    ax.set_yticks(range(len(names)), [plain(name) for name in names], fontsize="small")
    ax.set_ylim(max(len(names), 1) - 0.4, -0.6)
    ax.tick_params(axis="y", length=0)
    ax.xaxis.set_major_formatter(percent)
    ax.grid(axis="x", color=LIGHT_GREY, linewidth=0.5)
    ax.set_axisbelow(True)
    return ax


def add_legend(ax: Any, handles: Sequence[Any], names: Iterable[object], **options: Any) -> None:
    # The names are set afterwards, because a legend skips those that start with an underscore.
    legend = ax.legend(handles, [" "] * len(handles), frameon=False, fontsize="small", **options)
    for text, name in zip(legend.get_texts(), names, strict=True):
        text.set_text(plain(name))


def add_note(ax: Axes, text: str) -> None:
    """Say why the axes are empty."""
    ax.text(0.5, 0.6, text, transform=ax.transAxes, ha="center", color=GREY)


def part_of(shown: int, total: int) -> str:
    """For an axis label, so that a figure never hides that it leaves columns out."""
    return f" (top {shown} of {total:,} columns)" if 0 < shown < total else ""


def bin_edges(values: np.ndarray, most: int = 40) -> np.ndarray:
    """Rounded values get a whole number of their steps in each bin, or the bars would alternate."""
    distinct = np.unique(values)
    span = np.ptp(distinct) or 1.0
    step = max(np.diff(distinct).min(initial=span), span * 1e-6)
    width = step * np.ceil(span / most / step)
    return distinct[0] - step / 2 + width * np.arange(np.ceil((span + step) / width) + 1)
