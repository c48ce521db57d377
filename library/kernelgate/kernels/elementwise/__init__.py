"""An expression over broadcast arrays, alone or under a softmax. Graphs and attention use it."""
