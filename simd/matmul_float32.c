typedef float real;
#include "matmul.h"

const Multiplier float32_multiplier = {scratch_bytes, multiply};
