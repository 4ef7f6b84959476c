#pragma once

#include <pybind11/pybind11.h>

// Each function fills one submodule, whose types are in python/lightkern/_core/.
namespace lightkern::bindings {

void register_assignment(pybind11::module_& module);
void register_conditional(pybind11::module_& module);
void register_drift(pybind11::module_& module);
void register_features(pybind11::module_& module);
void register_learners(pybind11::module_& module);
void register_lightrnn(pybind11::module_& module);
void register_training(pybind11::module_& module);  // the second half of `lightrnn`
void register_runtime(pybind11::module_& module);
void register_adaptation(pybind11::module_& module);    // a part of the runtime's
void register_tensor_files(pybind11::module_& module);  // another
void register_statistics(pybind11::module_& module);
void register_text(pybind11::module_& module);

}  // namespace lightkern::bindings
