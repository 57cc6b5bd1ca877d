"""Base learners packed into flat arrays, once per fit. Nothing here depends on row weights.

Learners are numbered lines first, then blocks. A line is scaled to ±127 and held in fixed point:
a whole part of one byte, which is enough to rule out nearly every column of a wide table, and a
32-bit fraction for the near-winners. A block's rows are sorted by level or knot interval.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from betaboost.compiling import entry_point, scalar
from betaboost.engine.learners import Block, Dense, Learners, Levels, Lines, Pieces, varies

LEVELS, PIECES, DENSE = range(3)
LINE_RANGE = 127.0
LINE_PADDING = 256  # Whole parts are padded with zeros to a multiple of this.
FRACTION_UNIT = 1 / (2.0**32 - 2)
_VALUES_PER_READ = 2**17

LINE = np.dtype(
    [
        ("centre", "f8"),
        ("scale", "f8"),  # The stored value is (x - centre) * scale.
        ("fraction_norm", "f8"),
        ("sign", "i4"),
        ("with_constant", "?"),
    ],
    align=True,
)
BLOCK = np.dtype(
    [
        ("kind", "i8"),
        ("size", "i8"),
        ("n_cells", "i8"),
        ("order", "i8"),  # Its row of `orders`.
        ("values", "i8"),  # Its first row of `values`.
        ("starts", "i8"),  # Offsets into `starts`, `polynomials` and a smoother's pool.
        ("polynomials", "i8"),
        ("pool", "i8"),
        ("df", "f8"),
        ("n_unpenalised", "i8"),
        ("with_constant", "?"),
    ],
    align=True,
)


class Design(NamedTuple):
    lines: np.ndarray
    wholes: np.ndarray
    fractions: np.ndarray
    blocks: np.ndarray
    orders: np.ndarray  # Row numbers, sorted by cell.
    starts: np.ndarray  # Where each cell begins in that order.
    values: np.ndarray  # Positions within cells, in that order, and dense columns.
    polynomials: np.ndarray


def build_design(learners: Sequence[Learners], n_rows: int) -> tuple[Design, np.ndarray]:
    """The design, and for each learner in it the index of the entry of `learners` it came from."""
    lines = {i: entry for i, entry in enumerate(learners) if isinstance(entry, Lines)}
    blocks = {i: entry for i, entry in enumerate(learners) if isinstance(entry, Block)}
    counts = [entry.count for entry in lines.values()] + [1] * len(blocks)
    design = Design(
        *_pack_lines(list(lines.values()), n_rows), *_pack_blocks(list(blocks.values()), n_rows)
    )
    return design, np.repeat(np.array([*lines, *blocks], dtype=np.intp), counts)


def pool_size(kind: Any, size: Any) -> Any:
    """Room for a block's smoother: shrinkage factors, means, and for a matrix its eigenvectors."""
    return size * (2 + size * (kind != LEVELS))


def _pack_lines(entries: list[Lines], n_rows: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    counts = [entry.count for entry in entries]
    lines = np.zeros(sum(counts), LINE)
    lines["sign"] = np.repeat([entry.sign for entry in entries], counts)
    lines["with_constant"] = np.repeat([entry.with_constant for entry in entries], counts)
    wholes = np.zeros((len(lines), n_rows + -n_rows % LINE_PADDING), np.int8)
    fractions = np.empty((len(lines), n_rows), np.int32)
    done, per_read = 0, max(1, _VALUES_PER_READ // n_rows)
    for entry in entries:
        for start in range(0, entry.count, per_read):
            values = np.require(entry.read(slice(start, start + per_read)), np.float64, ["C", "W"])
            low, high = values.min(axis=1), values.max(axis=1)
            part, half_range = slice(done, done + len(values)), high / 2 - low / 2
            lines["centre"][part] = low + half_range
            np.divide(LINE_RANGE, half_range, out=lines["scale"][part], where=varies(low, high))
            _encode(values, lines[part], wholes[part], fractions[part])
            done += len(values)
    return lines, wholes, fractions


@entry_point
def _encode(
    values: np.ndarray, lines: np.ndarray, wholes: np.ndarray, fractions: np.ndarray
) -> None:
    for j in range(len(values)):
        centre, scale, squares = lines[j]["centre"], lines[j]["scale"], 0.0
        for i in range(values.shape[1]):
            scaled = (values[j, i] - centre) * scale
            whole = min(max(np.rint(scaled), -LINE_RANGE), LINE_RANGE)
            fraction = min(max(scaled - whole, -0.5), 0.5)
            wholes[j, i] = np.int32(whole)
            fractions[j, i] = np.rint(fraction * (1 / FRACTION_UNIT))
            squares += fraction * fraction
        lines[j]["fraction_norm"] = np.sqrt(squares)


def _pack_blocks(entries: list[Block], n_rows: int) -> tuple[np.ndarray, ...]:
    n_dense = sum(entry.size for entry in entries if isinstance(entry, Dense))
    n_pieces = sum(isinstance(entry, Pieces) for entry in entries)
    orders = np.empty((sum(not isinstance(entry, Dense) for entry in entries), n_rows), np.uint32)
    values = np.empty((n_dense + n_pieces, n_rows))
    blocks, starts, polynomials = [], [np.empty(0, np.uint64)], [np.empty(0)]
    n_orders = n_values = n_starts = n_polynomials = pool = 0
    for entry in entries:
        offsets = (n_orders, n_values, n_starts, n_polynomials, pool)
        if isinstance(entry, Dense):
            kind, n_cells = DENSE, 0
            values[n_values : n_values + entry.size] = entry.values
            n_values += entry.size
        else:
            assert isinstance(entry, Levels | Pieces)
            kind, n_cells = LEVELS, entry.size + 1
            if isinstance(entry, Pieces):
                kind, n_cells = PIECES, len(entry.polynomials)
            starts.append(np.zeros(n_cells + 1, np.uint64))
            _sort_by_cell(entry.cells.astype(np.uint32), starts[-1], orders[n_orders])
            if isinstance(entry, Pieces):
                np.take(entry.positions, orders[n_orders], out=values[n_values], mode="clip")
                polynomials.append(entry.polynomials.ravel())
                n_values += 1
                n_polynomials += entry.polynomials.size
            n_orders += 1
            n_starts += n_cells + 1
        penalty = (entry.df, entry.n_unpenalised, entry.with_constant)
        blocks.append((kind, entry.size, n_cells, *offsets, *penalty))
        pool += pool_size(kind, entry.size)
    return np.array(blocks, BLOCK), orders, np.hstack(starts), values, np.hstack(polynomials)


@entry_point
def _sort_by_cell(cells: np.ndarray, starts: np.ndarray, order: np.ndarray) -> None:
    """A counting sort, from the back, so that `starts` ends up at each cell's first row."""
    one = np.uint64(1)
    for cell in cells:
        starts[cell] += one
    for cell in range(1, len(starts)):
        starts[cell] += starts[cell - 1]
    for i in range(len(cells) - 1, -1, -1):
        starts[cells[i]] -= one
        order[starts[cells[i]]] = i


@scalar
def level_sums(order: np.ndarray, starts: np.ndarray, values: np.ndarray, sums: np.ndarray) -> None:
    """Four plain sums at a time outrun a vectorised one, which would have to gather."""
    one, two, three, four = np.uint64(1), np.uint64(2), np.uint64(3), np.uint64(4)
    for level in range(len(sums)):
        i, stop, a, b, c, d = starts[level], starts[level + 1], 0.0, 0.0, 0.0, 0.0
        while i + three < stop:
            a, b = a + values[order[i]], b + values[order[i + one]]
            c, d = c + values[order[i + two]], d + values[order[i + three]]
            i += four
        for rest in range(i, stop):
            a += values[order[rest]]
        sums[level] = (a + b) + (c + d)
