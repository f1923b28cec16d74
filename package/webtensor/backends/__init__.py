"""What runs the work: NumPy, and each GPU interface behind one small protocol."""
