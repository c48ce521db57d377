"""What the workers of Python's benchmark sources share: timing loops and observers.

It runs on the project's own interpreter, which may be as old as Python 3.8. Its imports of kernelgate are
relative, since a worker loads the harness under another name.
"""
