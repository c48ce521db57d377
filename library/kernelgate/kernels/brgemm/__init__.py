"""The batch-reduce GEMM: dispatch a descriptor once, then sum many products of blocks into one C."""

from kernelgate.kernels.brgemm.cache import CACHE_LIMIT, CacheFullError
from kernelgate.kernels.brgemm.call import Handle, dispatch, execute
from kernelgate.kernels.brgemm.descriptor import Descriptor

__all__ = ["CACHE_LIMIT", "CacheFullError", "Descriptor", "Handle", "dispatch", "execute"]
