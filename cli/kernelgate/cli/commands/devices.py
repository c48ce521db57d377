"""`kernelgate devices`."""

from kernelgate.cli import options
from kernelgate.cli.errors import reporting
from kernelgate.cli.terminal import print_table, say, write_json


def devices(device: options.Device = None, json_file: options.Json = None) -> None:
    """List the OpenCL devices, and mark the default one."""
    from kernelgate.runtime import DeviceError
    from kernelgate.runtime import devices as opencl
    from kernelgate.runtime.description import describe_device

    with reporting(DeviceError):
        chosen = opencl.choose_device(device)
    listed = [
        {"number": number, "chosen": each == chosen, **describe_device(each)}
        for number, each in enumerate(opencl.ranked_devices())
    ]
    write_json(json_file, {"devices": listed})
    columns = ("number", "name", "kind", "runtime", "driver", "compute_units")
    print_table(
        ("", "#", "device", "kind", "runtime", "driver", "compute units"),
        (["*" if row["chosen"] else "", *(row[column] for column in columns)] for row in listed),
        keys=2,
    )
    say("* would be used. Choose another with --device or KERNELGATE_DEVICE.")
    with reporting(DeviceError):
        opencl.prepare_compiler(chosen)
