"""Makes a command's pilots brief, for tests of what it does with real kernels and not of what it measures.

On a busy machine few loops look steady, and a pilot then watches each for seconds.
"""

from kernelgate.harness.measure import protocol

protocol.LONG_HORIZON = 0.03
protocol.Horizon.most = protocol.LONG_HORIZON
