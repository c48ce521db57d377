"""A multilayer perceptron on packed weights."""
