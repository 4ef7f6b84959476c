// A module of its own, built for any x86-64 CPU, that says whether the AVX2 module may be imported.
#include <Python.h>

#ifdef _MSC_VER
#include <intrin.h>
#endif

namespace {

bool has_avx2_and_fma() {
#ifdef _MSC_VER
  int basic[4], extended[4];
  __cpuid(basic, 1);
  __cpuidex(extended, 7, 0);
  const bool fma = (basic[2] >> 12) & 1, saves_state = (basic[2] >> 27) & 1, avx2 = (extended[1] >> 5) & 1;
  return fma && avx2 && saves_state && (_xgetbv(0) & 6) == 6;
#else
  return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
#endif
}

PyModuleDef definition{
    PyModuleDef_HEAD_INIT, "_cpu", nullptr, -1, nullptr, nullptr, nullptr, nullptr, nullptr};

}  // namespace

PyMODINIT_FUNC PyInit__cpu() {  // NOLINT(bugprone-reserved-identifier): Python fixes this name.
  PyObject* module = PyModule_Create(&definition);
  if (module != nullptr && PyModule_AddIntConstant(module, "has_avx2", has_avx2_and_fma() ? 1 : 0) < 0) {
    Py_CLEAR(module);
  }
  return module;
}
