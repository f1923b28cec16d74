typedef double real;
#include "matmul.h"

const Multiplier float64_multiplier = {scratch_bytes, multiply};
