"""Shortens the time that a command has for explaining, for a test that uses it all up."""

from kernelgate.harness.explain import explaining

explaining.SECONDS = 2
