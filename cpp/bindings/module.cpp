#include <Eigen/Version>

#include "bindings/register.hpp"

namespace {

#if defined(__clang__)
constexpr const char* kCompiler = "Clang " __clang_version__;
#elif defined(__GNUC__)
constexpr const char* kCompiler = "GCC " __VERSION__;
#else
constexpr const char* kCompiler = "MSVC " PYBIND11_TOSTRING(_MSC_VER);
#endif

}  // namespace

PYBIND11_MODULE(LIGHTKERN_MODULE, module) {
  using namespace lightkern::bindings;
  module.attr("version") = LIGHTKERN_VERSION;
  module.attr("isa") = LIGHTKERN_ISA;
  module.attr("eigen") = EIGEN_VERSION_STRING;
  module.attr("compiler") = kCompiler;

  const auto add = [&](const char* name, void (*fill)(pybind11::module_&)) {
    auto submodule = module.def_submodule(name);
    fill(submodule);
  };
  add("assignment", register_assignment);
  add("conditional", register_conditional);
  add("drift", register_drift);
  add("features", register_features);
  add("learners", register_learners);
  add("lightrnn", register_lightrnn);
  add("runtime", register_runtime);
  add("statistics", register_statistics);
  add("text", register_text);
}
