#include "lightrnn/network/int8/kernels.hpp"

#include <cstdlib>

namespace lightkern::lightrnn::int8 {

std::vector<const Kernels*> supported_kernels() {
  std::vector<const Kernels*> supported;
  for (const Kernels* kernels : {avx512_vnni_kernels(), avx_vnni_kernels(), avx2_kernels(), sse2_kernels(),
                                 neon_dot_kernels(), neon_kernels(), wasm_kernels(), scalar_kernels()}) {
    if (kernels != nullptr) supported.push_back(kernels);
  }
  return supported;
}

const Kernels& chosen_kernels() {
  const std::vector<const Kernels*> supported = supported_kernels();
  const char* wanted = std::getenv("LIGHTKERN_INT8");
  for (const Kernels* kernels : supported) {
    if (wanted != nullptr && std::strcmp(wanted, kernels->name) == 0) return *kernels;
  }
  return *supported.front();
}

}  // namespace lightkern::lightrnn::int8
