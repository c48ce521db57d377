"""The matrix product: one core for each kind of device, and the batched BLAS calls on top."""
