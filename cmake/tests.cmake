include(cmake/doctest.cmake)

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
