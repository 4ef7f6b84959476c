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
