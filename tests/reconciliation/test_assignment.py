from itertools import product

from hypothesis import given, settings
from hypothesis import strategies as st

from airproof.reconciliation.assignment import find_unsaturated, solve_assignment


def sum_gains(gains, capacities, assignment):
    if any(assignment.count(column) > size for column, size in enumerate(capacities)):
        return -1
    return sum(options[column] for options, column in zip(gains, assignment, strict=True) if column is not None)


@settings(max_examples=300)
@given(
    st.lists(st.dictionaries(st.integers(0, 3), st.integers(1, 9)), max_size=5),
    st.lists(st.integers(1, 2), min_size=4, max_size=4),
)
def test_the_assignment_has_the_maximum_gain(gains, capacities):
    best = max(
        sum_gains(gains, capacities, assignment) for assignment in product(*([None, *options] for options in gains))
    )
    assert sum_gains(gains, capacities, solve_assignment(gains, capacities)) == best


@given(st.lists(st.sets(st.integers(0, 3)), max_size=5), st.lists(st.integers(1, 2), min_size=4, max_size=4))
def test_unsaturated_rows_and_columns_are_those_of_some_maximum_matching(options, capacities):
    gains = [dict.fromkeys(columns, 1) for columns in options]
    all_assignments = {
        assignment: sum_gains(gains, capacities, assignment)
        for assignment in product(*([None, *columns] for columns in options))
    }
    max_size = max(all_assignments.values())
    maximum_matchings = [assignment for assignment, size in all_assignments.items() if size == max_size]
    rows = [row for row in range(len(options)) if any(assignment[row] is None for assignment in maximum_matchings)]
    columns = [
        column
        for column, size in enumerate(capacities)
        if any(assignment.count(column) < size for assignment in maximum_matchings)
    ]
    assert find_unsaturated(options, capacities) == (rows, columns)


def test_a_long_augmenting_path_is_found():
    gains = [{row: 10, row + 1: 9} for row in range(2000)] + [{0: 10_000}]
    gains[:-1] = [{column: gain + 10_000 for column, gain in options.items()} for options in gains[:-1]]
    assert solve_assignment(gains, [1] * 2001) == [*range(1, 2001), 0]
