// Ends the namespace of one instruction set: compiles the shared loops for it, and lists them.

#include "lightrnn/network/int8/float_loops.hpp"
#include "lightrnn/network/int8/product_loops.hpp"

constexpr Kernels kKernels{kName, quantise, multiply, update_cell, log_normaliser, subtract};

#undef LIGHTKERN_TARGET
