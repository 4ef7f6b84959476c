# One extension module for each instruction set; lightkern/_native.py picks among them.
find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)
find_package(pybind11 3 CONFIG REQUIRED HINTS ${Python_SITELIB}/pybind11)

file(GLOB binding_sources CONFIGURE_DEPENDS cpp/bindings/*.cpp)
list(FILTER binding_sources EXCLUDE REGEX "cpu_probe")

foreach(isa IN LISTS LIGHTKERN_ISAS)
  pybind11_add_module(_core_${isa} NO_EXTRAS ${binding_sources})
  lightkern_compile_by_folder(_core_${isa})
  target_link_libraries(_core_${isa} PRIVATE lightkern::${isa})
  target_compile_definitions(_core_${isa} PRIVATE LIGHTKERN_MODULE=_core_${isa} LIGHTKERN_ISA="${isa}"
                                                  LIGHTKERN_VERSION="${PROJECT_VERSION}")
  # Bindings do no arithmetic, and build much faster this way.
  target_compile_options(_core_${isa} PRIVATE $<$<NOT:$<CXX_COMPILER_ID:MSVC>>:-O1>)
  install(TARGETS _core_${isa} DESTINATION lightkern)
endforeach()

if(avx2 IN_LIST LIGHTKERN_ISAS)
  Python_add_library(_cpu MODULE WITH_SOABI cpp/bindings/cpu_probe.cpp)
  install(TARGETS _cpu DESTINATION lightkern)
  add_dependencies(_core_avx2 _cpu)
endif()
