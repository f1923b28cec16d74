"""`make gpu-check`: the tests and the hardware targets on a real GPU, in one report."""
