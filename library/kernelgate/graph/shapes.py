"""Static and dynamic dimensions. A dynamic one is a name, or a product such as "4*batch*tokens"."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

Dim = int | str
Shape = tuple[Dim, ...]


def factors(dims: Iterable[Dim]) -> tuple[int, Counter[str]]:
    """Their product, as a number and the names that multiply it."""
    parts = [part for dim in dims for part in str(dim).split("*")]
    names = Counter(part for part in parts if not part.isdecimal())
    return math.prod(int(part) for part in parts if part.isdecimal()), names


def product(dims: Iterable[Dim]) -> Dim:
    """In one spelling, so that equal products compare equal."""
    return _spelled(*factors(dims))


def quotient(total: Dim, part: Dim) -> Dim | None:
    (number, names), (divisor, taken) = factors([total]), factors([part])
    if divisor == 0 or number % divisor or (number and taken - names):
        return None
    return _spelled(number // divisor, names - taken)


def _spelled(number: int, names: Counter[str]) -> Dim:
    if not (names and number):
        return number
    return "*".join([str(number)] * (number != 1) + sorted(names.elements()))


def resolve(shape: Shape, sizes: Mapping[str, int]) -> tuple[int, ...]:
    def size_of(dim: Dim) -> int:
        number, names = factors([dim])
        return number * math.prod(sizes[name] for name in names.elements())

    return tuple(dim if isinstance(dim, int) else size_of(dim) for dim in shape)


def static(shape: Shape) -> tuple[int, ...] | None:
    known = tuple(dim for dim in shape if isinstance(dim, int))
    return known if len(known) == len(shape) else None


def broadcast(shapes: Sequence[Shape]) -> Shape | None:
    """As in numpy. A dynamic dimension matches only itself and 1, so the result holds for any size."""
    rank = max(map(len, shapes))
    columns = zip(*((1,) * (rank - len(shape)) + shape for shape in shapes), strict=True)
    sizes = [set(column) - {1} or {1} for column in columns]
    return None if any(len(each) > 1 for each in sizes) else tuple(each.pop() for each in sizes)


def show(shape: Sequence[object]) -> str:
    return f"[{', '.join(map(str, shape))}]"
