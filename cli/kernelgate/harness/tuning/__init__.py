"""The parts of `kernelgate tune`: what to try, the races, and the rules that come of them."""
