# doctest comes from the system, else from Debian's package unpacked here, else a download.
find_package(doctest QUIET)
if(NOT doctest_FOUND)
  set(doctest_root ${CMAKE_BINARY_DIR}/doctest-dev)
  find_program(APT_GET apt-get)
  if(APT_GET AND NOT EXISTS ${doctest_root}/usr)
    file(MAKE_DIRECTORY ${doctest_root})
    execute_process(
      COMMAND sh -c "(apt-get download doctest-dev || (apt-get update && apt-get download doctest-dev)) \
                     && dpkg -x doctest-dev*.deb ."
      WORKING_DIRECTORY ${doctest_root} OUTPUT_QUIET)
  endif()
  if(EXISTS ${doctest_root}/usr)
    add_library(doctest::doctest INTERFACE IMPORTED)
    target_include_directories(doctest::doctest INTERFACE ${doctest_root}/usr/include)
  else()
    include(FetchContent)
    FetchContent_Declare(doctest GIT_REPOSITORY https://github.com/doctest/doctest.git GIT_TAG v2.4.12
                         GIT_SHALLOW ON)
    FetchContent_MakeAvailable(doctest)
  endif()
endif()

file(GLOB_RECURSE test_sources CONFIGURE_DEPENDS tests/cpp/*.cpp)
foreach(isa IN LISTS LIGHTKERN_ISAS)
  add_executable(lightkern_tests_${isa} ${test_sources})
  lightkern_compile_by_folder(lightkern_tests_${isa})
  target_include_directories(lightkern_tests_${isa} PRIVATE tests/cpp)
  target_link_libraries(lightkern_tests_${isa} PRIVATE lightkern::${isa} doctest::doctest)
  target_compile_definitions(lightkern_tests_${isa} PRIVATE DOCTEST_CONFIG_SUPER_FAST_ASSERTS)
  # The code under test is optimised in its library; the tests themselves build faster without.
  target_compile_options(lightkern_tests_${isa} PRIVATE $<$<NOT:$<CXX_COMPILER_ID:MSVC>>:-Og>)
  add_test(NAME core_${isa} COMMAND lightkern_tests_${isa})
endforeach()

# The example is a project of its own; here it is only compiled and run with the other tests.
list(GET LIGHTKERN_ISAS 0 isa)
add_executable(match_points examples/cpp/match_points.cpp)
target_link_libraries(match_points PRIVATE lightkern::${isa})
add_test(NAME example COMMAND match_points)
