"""The command table, and the one place where a wrong call becomes a line and exit code 2."""

import sys

import typer

from kernelgate.cli.commands import dashboard, devices, export, merge, peers, run, variants
from kernelgate.cli.terminal import one_line

app = typer.Typer(
    help="Measures OpenCL kernels, and says which variant wins.",
    add_completion=False,
    pretty_exceptions_enable=False,
)
app.command("devices")(devices.devices)
app.command("run")(run.run)
app.command("variants")(variants.variants)
app.command("peers")(peers.peers)
app.command("export")(export.export)
app.command("import")(merge.merge)
app.command("dashboard")(dashboard.dashboard)


def main() -> None:
    try:
        sys.exit(app(args=sys.argv[1:] or ["--help"], prog_name="kernelgate", standalone_mode=False))
    except typer.TyperException as error:
        message = str(error)
        if usage := getattr(error, "format_message", None):
            message = f"{usage().rstrip('.')} (see --help)"
        print(f"kernelgate: {one_line(message)}", file=sys.stderr)
        sys.exit(2)
