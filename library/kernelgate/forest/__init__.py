"""Random forests that train and predict on an OpenCL device."""

from kernelgate.forest.estimators import RandomForestClassifier, RandomForestRegressor
from kernelgate.forest.trees import Tree
from kernelgate.forest.variants import FOREST

__all__ = ["FOREST", "RandomForestClassifier", "RandomForestRegressor", "Tree"]
