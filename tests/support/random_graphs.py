"""Seeded graphs of every operation, whose values stay near 1."""

import itertools
import random

from kernelgate import graph as g
from tests.support.checks import random_values


def random_graph(seed):
    """With the sizes of its dynamic dimensions."""
    rng, numbers = random.Random(seed), itertools.count()
    sizes = {"m": rng.choice([1, 7, 36]), "n": rng.choice([1, 5, 12])}
    dims = [1, 2, 3, 8, 12, *(sizes if seed % 2 else [])]

    def fresh(shape):
        number = next(numbers)
        if all(isinstance(dim, int) for dim in shape) and rng.random() < 0.3:
            return g.constant(random_values(shape, "f4", number))
        return g.input(f"x{number}", shape)

    def beside(node):
        shape = node.shape[rng.randrange(len(node.shape) + 1) :]
        return fresh(tuple(rng.choice([dim, dim, 1]) for dim in shape))

    def elementwise(node):
        alike = [each for each in made if each.shape == node.shape]
        other = rng.choice([beside(node), rng.choice([*alike, node]), rng.uniform(-2, 2)])
        result = rng.choice([g.add, g.subtract, g.multiply, g.maximum, g.minimum])(
            *rng.sample([node, other], 2)
        )
        return rng.choice([g.relu, g.sigmoid, lambda x: -x, lambda x: x / (1 + g.exp(g.clamp(x, -3, 3)))])(
            result
        )

    def layer(node):
        width = rng.choice(dims)
        result = node @ fresh((node.shape[-1], width))
        return rng.choice([g.relu, g.sigmoid, lambda x: x])(result + fresh((width,)))

    def attention(node):
        keys, batch = rng.choice(dims), node.shape[:-2]
        k = g.transpose(fresh((*batch, keys, node.shape[-1])), (*range(len(batch)), -1, -2))
        scores = g.sigmoid(node) @ k * rng.uniform(0.1, 1)
        for _ in range(rng.randrange(3)):
            scores = rng.choice([g.add, g.subtract])(scores, beside(scores)) / rng.choice([1, 2])
        weights = g.softmax(scores, name=f"weights{next(numbers)}")
        return g.matmul(weights, fresh((keys, rng.choice([3, 8]))), name=f"context{next(numbers)}")

    def transposed(node):
        return g.transpose(node, rng.sample(range(len(node.shape)), len(node.shape)))

    def reshaped(node):
        return g.reshape(node, rng.choice([(node.shape[-1], -1), (-1, 1, node.shape[0])]))

    def reduced(node):
        axes = rng.choice([None, None, -1, (0, 1)])
        return (
            g.sigmoid(node)
            - g.reduce(g.sigmoid(node), rng.choice(["max", "min", "sum", "mean", "prod"]), axes, True) / 8
        )

    def softmax(node):
        return g.softmax(node, rng.randrange(len(node.shape)))

    made = [fresh(tuple(rng.choices(dims[2:], k=rng.randint(2, 3))))]
    for step in rng.choices(
        [elementwise, layer, attention, attention, transposed, reshaped, reduced, softmax], k=5
    ):
        is_plain = not any(
            "*" in str(dim) for dim in made[-1].shape
        )  # An input cannot have such a dimension.
        made.append((step if is_plain or step in (reduced, softmax) else transposed)(made[-1]))
    return g.Graph(y=made[-1], z=rng.choice(made)), sizes
