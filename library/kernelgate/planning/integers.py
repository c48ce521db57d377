"""Rounding for launch geometry."""


def ceil_div(count: int, step: int) -> int:
    return -(-count // step)


def round_up(count: int, step: int) -> int:
    return ceil_div(count, step) * step


def power_of_two_at_least(count: int) -> int:
    return 1 << max(count - 1, 0).bit_length()


def power_of_two_at_most(count: int) -> int:
    return 1 << (count.bit_length() - 1)
