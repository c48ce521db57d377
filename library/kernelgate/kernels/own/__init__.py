"""What a user writes: a kernel for one of our operations, or an operation of their own."""
