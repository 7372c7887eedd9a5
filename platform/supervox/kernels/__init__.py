"""What the hot loops are built from: the compiler's options and a SIMD value."""
