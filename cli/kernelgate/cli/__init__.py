"""The `kernelgate` command. Its flags, exit codes and JSON are public; these modules are not."""
