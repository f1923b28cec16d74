"""The device `auto`: what work costs on NumPy and on the GPU, and the choice between them."""
