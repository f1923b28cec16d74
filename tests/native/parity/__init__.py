"""The grid of operations by dtype, its known gaps, and the manual's table that comes from them."""
