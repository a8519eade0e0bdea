"""Solve a maximum-weight assignment in which a column has a capacity and a row may be unassigned.

This is the Hungarian method, by shortest augmenting paths. Each full column has a price, and every assigned row is in
the column that maximises its gain minus the price. A new row takes the cheapest path that ends at a column with free
capacity or unassigns a row. The prices of the visited columns then rise, which restores the invariant. A search visits
only the columns that compete for the new row, so the cost is linear in the number of independent days.

Gains are unbounded integers, so that a caller can order several objectives lexicographically.
"""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from heapq import heappop, heappush


def solve_assignment(gains: Sequence[Mapping[int, int]], capacities: Sequence[int]) -> list[int | None]:
    """Return each row's column, or None.

    `gains[row]` maps its permitted columns to gains. Ties go to earlier rows and columns.
    """
    assignment: list[int | None] = [None] * len(gains)
    assigned_rows: list[set[int]] = [set() for _ in capacities]
    prices = [0] * len(capacities)
    for row, options in enumerate(gains):
        if len(options) == 1:  # Most rows have one column, with free capacity, and need no search.
            ((only_column, gain),) = options.items()
            if gain > 0 and len(assigned_rows[only_column]) < capacities[only_column]:
                assignment[row] = only_column
                assigned_rows[only_column].add(row)
                continue
        elif not options:
            continue
        min_loss, unassigned_row, column = 0, row, None
        losses: dict[int, int] = {}
        predecessors: dict[int, int] = {}
        visited: list[int] = []
        heap: list[tuple[int, bool, int]] = []
        movable = [(row, options, 0)]
        while True:
            for moved_row, choices, base_loss in movable:
                for target, gain in choices.items():
                    loss = base_loss + prices[target] - gain
                    if loss < min_loss and loss < losses.get(target, 0):
                        losses[target], predecessors[target] = loss, moved_row
                        heappush(heap, (loss, len(assigned_rows[target]) == capacities[target], target))
            while heap and heap[0][0] > losses[heap[0][2]]:
                heappop(heap)
            if not heap or heap[0][0] >= min_loss:
                break
            loss, is_full, target = heappop(heap)
            if not is_full:
                min_loss, column = loss, target
                break
            visited.append(target)
            target_rows = sorted(assigned_rows[target], reverse=True)
            movable = [
                (assigned_row, gains[assigned_row], loss + gains[assigned_row][target] - prices[target])
                for assigned_row in target_rows
            ]
            for assigned_row, _, base_loss in movable:
                if base_loss < min_loss:
                    min_loss, unassigned_row = base_loss, assigned_row
        for target in visited:
            prices[target] += min_loss - losses[target]
        moved_row = unassigned_row if column is None else predecessors[column]
        while True:
            vacated, assignment[moved_row] = assignment[moved_row], column
            if column is not None:
                assigned_rows[column].add(moved_row)
            if vacated is None:
                break
            assigned_rows[vacated].remove(moved_row)
            moved_row, column = predecessors[vacated], vacated
    return assignment


def find_unsaturated(options: Sequence[Collection[int]], capacities: Sequence[int]) -> tuple[list[int], list[int]]:
    """Return the rows that some maximum matching leaves unassigned, and the columns that some leaves unfilled.

    Both are sorted. They are those of one maximum matching, and those reachable from them by an alternating path.
    """
    assignment = solve_assignment([dict.fromkeys(columns, 1) for columns in options], capacities)
    assigned_rows: list[list[int]] = [[] for _ in capacities]
    candidate_rows: list[list[int]] = [[] for _ in capacities]
    for row, column in enumerate(assignment):
        if column is not None:
            assigned_rows[column].append(row)
        for option in options[row]:
            candidate_rows[option].append(row)
    rows = [row for row, column in enumerate(assignment) if column is None]
    for row in rows:
        for column in options[row]:
            rows += assigned_rows[column]
            assigned_rows[column] = []
    filled = Counter(assignment)
    columns = [column for column, size in enumerate(capacities) if filled[column] < size]
    reached = set(columns)
    for column in columns:
        for row in candidate_rows[column]:
            if (vacated := assignment[row]) is not None and vacated not in reached:
                reached.add(vacated)
                columns.append(vacated)
    return sorted(rows), sorted(columns)
