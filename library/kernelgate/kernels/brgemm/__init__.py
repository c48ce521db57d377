"""The blocked batch-reduce GEMM: blocks of A and of packed B, summed along K into one block of C."""
