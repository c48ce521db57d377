"""Why a device cannot be used."""


class DeviceError(RuntimeError):
    """No usable OpenCL device. The message gives the remedy."""
