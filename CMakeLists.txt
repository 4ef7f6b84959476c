cmake_minimum_required(VERSION 3.20)
project(lightkern VERSION 0.1.0 LANGUAGES CXX)

option(LIGHTKERN_PYTHON "Build the Python extension modules" OFF)
option(LIGHTKERN_C_LIBRARY "Build the C library, and nothing else" OFF)
option(LIGHTKERN_TESTS "Build the C++ tests" OFF)
option(LIGHTKERN_UNITY "Compile each folder as one unit; turn it off for quick rebuilds" ON)
option(LIGHTKERN_BEST_ISA_ONLY "Build each file once, for linting or a quick local build" OFF)

if(CMAKE_OSX_ARCHITECTURES)
  set(target_processor "${CMAKE_OSX_ARCHITECTURES}")
else()
  set(target_processor "${CMAKE_SYSTEM_PROCESSOR}")
endif()
if(target_processor MATCHES "^(x86_64|AMD64|amd64)$")
  set(LIGHTKERN_ISAS "baseline;avx2" CACHE STRING "Instruction sets to build")
else()
  set(LIGHTKERN_ISAS "baseline" CACHE STRING "Instruction sets to build")
endif()

if(LIGHTKERN_BEST_ISA_ONLY)
  list(GET LIGHTKERN_ISAS -1 LIGHTKERN_ISAS)
endif()

include(cmake/eigen.cmake)
include(cmake/json.cmake)

file(GLOB_RECURSE core_sources CONFIGURE_DEPENDS
     cpp/common/*.cpp cpp/kernels/*.cpp cpp/assignment/*.cpp cpp/lightrnn/*.cpp)

# Parsing Eigen and pybind11 is most of a build, so each top folder of cpp/ and of tests/cpp/ compiles
# as one unit, with its subfolders. File-local names must therefore be unique within it.
function(lightkern_compile_by_folder target)
  get_target_property(sources ${target} SOURCES)
  foreach(source IN LISTS sources)
    cmake_path(RELATIVE_PATH source BASE_DIRECTORY ${PROJECT_SOURCE_DIR} OUTPUT_VARIABLE relative)
    string(REGEX REPLACE "^(tests/)?cpp/([a-z]+).*" "\\2" group ${relative})
    set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${group})
  endforeach()
  set_target_properties(${target} PROPERTIES UNITY_BUILD ${LIGHTKERN_UNITY} UNITY_BUILD_MODE GROUP)
endfunction()

# The int8 kernels give the same bits on every CPU only if no multiply is fused with an add, and their
# plain loops need the vectoriser. So they compile apart.
file(GLOB int8_sources CONFIGURE_DEPENDS cpp/lightrnn/network/int8/*.cpp)
set_source_files_properties(${int8_sources} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
if(NOT MSVC)
  set_source_files_properties(${int8_sources} PROPERTIES COMPILE_OPTIONS "-O3;-ffp-contract=off")
endif()

if(LIGHTKERN_C_LIBRARY)
  include(cmake/c_library.cmake)
  return()
endif()

find_package(Threads REQUIRED)

# One library for each instruction set. They share no object file, as Eigen's inline functions
# and alignment differ between them.
foreach(isa IN LISTS LIGHTKERN_ISAS)
  set(core lightkern_${isa})
  add_library(${core} STATIC ${core_sources})
  lightkern_compile_by_folder(${core})
  add_library(lightkern::${isa} ALIAS ${core})
  target_compile_features(${core} PUBLIC cxx_std_17)
  target_include_directories(${core} PUBLIC cpp)
  target_include_directories(${core} SYSTEM PUBLIC ${LIGHTKERN_EIGEN_DIR} PRIVATE ${LIGHTKERN_JSON_DIR})
  target_compile_definitions(${core} PUBLIC EIGEN_DONT_PARALLELIZE)
  target_link_libraries(${core} PUBLIC Threads::Threads)
  set_target_properties(${core} PROPERTIES POSITION_INDEPENDENT_CODE ON CXX_VISIBILITY_PRESET hidden
                                           VISIBILITY_INLINES_HIDDEN ON)
  if(MSVC)
    target_compile_options(${core} PUBLIC /utf-8 /bigobj $<$<STREQUAL:${isa},avx2>:/arch:AVX2>)
  else()
    target_compile_options(${core} PRIVATE -Wall -Wextra -Wno-ignored-attributes
                                   $<$<CXX_COMPILER_ID:GNU>:-Wno-subobject-linkage>
                           PUBLIC -fno-math-errno "$<$<STREQUAL:${isa},avx2>:-mavx2;-mfma>")
  endif()
endforeach()

if(LIGHTKERN_PYTHON)
  include(cmake/python.cmake)
endif()
if(LIGHTKERN_TESTS)
  enable_testing()
  include(cmake/tests.cmake)
endif()
