# The C library: the language model alone, with no Python and no threads. Under emscripten it becomes
# one WebAssembly module instead. It is built for a platform's baseline, and picks its int8 kernels at run time.
include(CheckLinkerFlag)
include(CMakePackageConfigHelpers)

option(LIGHTKERN_FUZZERS "Build the libFuzzer targets; needs Clang" OFF)

file(GLOB_RECURSE library_sources CONFIGURE_DEPENDS cpp/common/*.cpp cpp/lightrnn/*.cpp cpp/capi/*.cpp)
if(EMSCRIPTEN OR LIGHTKERN_FUZZERS)  # neither trains, which spares a third of the build
  list(FILTER library_sources EXCLUDE REGEX "/cpp/(lightrnn/training/|capi/fine_tuning)")
endif()

add_library(lightkern_objects OBJECT ${library_sources})
lightkern_compile_by_folder(lightkern_objects)
# Each layer is a unit of its own here, so that they compile side by side.
foreach(layer network runtime training)
  file(GLOB_RECURSE layer_sources cpp/lightrnn/${layer}/*.cpp)
  set_source_files_properties(${layer_sources} PROPERTIES UNITY_GROUP ${layer})
endforeach()
target_compile_features(lightkern_objects PUBLIC cxx_std_17)
target_include_directories(lightkern_objects PUBLIC cpp)
target_include_directories(lightkern_objects SYSTEM PUBLIC ${LIGHTKERN_EIGEN_DIR} PRIVATE ${LIGHTKERN_JSON_DIR})
# Eigen gets another name, so that a program which has an Eigen of its own shares no inline function with ours.
target_compile_definitions(lightkern_objects PUBLIC LIGHTKERN_NO_THREADS EIGEN_DONT_PARALLELIZE EIGEN_NO_IO
                           Eigen=lightkern_eigen PRIVATE LIGHTKERN_VERSION="${PROJECT_VERSION}")
target_compile_options(lightkern_objects PRIVATE -Wall -Wextra -Wno-ignored-attributes -fno-math-errno
                       -ffunction-sections -fdata-sections
                       "$<$<CXX_COMPILER_ID:GNU>:-Wno-subobject-linkage;-Wno-psabi>")
set_target_properties(lightkern_objects PROPERTIES CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON)

# The int8 kernels against their scalar twin, as a program for an emulator or for Node. tests/device runs it.
if(LIGHTKERN_TESTS)
  include(cmake/doctest.cmake)
  add_executable(test_int8_kernels tests/cpp/main.cpp tests/cpp/lightrnn/network/test_int8_kernels.cpp)
  target_link_libraries(test_int8_kernels PRIVATE lightkern_objects doctest::doctest)
  target_compile_definitions(test_int8_kernels PRIVATE DOCTEST_CONFIG_NO_MULTITHREADING DOCTEST_CONFIG_NO_POSIX_SIGNALS)
  target_compile_options(test_int8_kernels PRIVATE -O0)
endif()

if(EMSCRIPTEN)
  include(cmake/webassembly.cmake)
  return()
endif()

if(LIGHTKERN_FUZZERS)
  include(cmake/fuzzers.cmake)
  return()
endif()

# Code is a seventh of a keyboard's memory, and -O3 makes more of it. The int8 kernels keep their own level.
target_compile_options(lightkern_objects PRIVATE $<$<CONFIG:Release>:-O2>)
set_target_properties(lightkern_objects PROPERTIES POSITION_INDEPENDENT_CODE ON)
add_library(lightkern_static STATIC $<TARGET_OBJECTS:lightkern_objects>)
add_library(lightkern_shared SHARED $<TARGET_OBJECTS:lightkern_objects>)
set_target_properties(lightkern_static PROPERTIES OUTPUT_NAME lightkern EXPORT_NAME static)
# The interface only grows, so the library's own version stays 1.
set_target_properties(lightkern_shared PROPERTIES OUTPUT_NAME lightkern EXPORT_NAME lightkern SOVERSION 1)
foreach(library lightkern_static lightkern_shared)
  target_include_directories(${library} INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/cpp/capi>
                                                  $<INSTALL_INTERFACE:include>)
endforeach()

# A project written only in C links with a driver that knows nothing of C++'s libraries.
set(cxx_libraries ${CMAKE_CXX_IMPLICIT_LINK_LIBRARIES})
list(FILTER cxx_libraries INCLUDE REGEX "c\\+\\+|^m$")
target_link_libraries(lightkern_static INTERFACE ${cxx_libraries})

# The shared library carries the little that it uses of C++'s library, and exports only lk_*. That saves a
# process more memory than a small model takes.
set(lean_linking -static-libstdc++ -static-libgcc -Wl,--gc-sections
                 -Wl,--version-script=${PROJECT_SOURCE_DIR}/cpp/capi/exports.map)
check_linker_flag(CXX "${lean_linking}" links_lean)
if(links_lean)
  target_link_options(lightkern_shared PRIVATE ${lean_linking})
endif()

install(FILES cpp/capi/lightkern.h DESTINATION include)
install(TARGETS lightkern_static lightkern_shared EXPORT lightkern DESTINATION lib)
install(EXPORT lightkern NAMESPACE lightkern:: FILE lightkernConfig.cmake DESTINATION lib/cmake/lightkern)
write_basic_package_version_file(lightkernConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${PROJECT_BINARY_DIR}/lightkernConfigVersion.cmake DESTINATION lib/cmake/lightkern)
install(FILES LICENSE DESTINATION share/lightkern)
install(DIRECTORY licenses/ DESTINATION share/lightkern)
