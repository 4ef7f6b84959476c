# Sets LIGHTKERN_EIGEN_DIR: from the eigency package, else the system, else a download.
# Only Eigen 5 has Eigen/Version; 3.4 lacks vector sin and cos for doubles.
find_package(Python QUIET COMPONENTS Interpreter)
find_path(LIGHTKERN_EIGEN_DIR Eigen/Version
          HINTS ${CMAKE_PREFIX_PATH} ${Python_SITEARCH}
          PATH_SUFFIXES eigency/eigen eigen3 NO_CMAKE_FIND_ROOT_PATH)
if(NOT LIGHTKERN_EIGEN_DIR)
  include(FetchContent)
  FetchContent_Declare(eigen GIT_REPOSITORY https://gitlab.com/libeigen/eigen.git GIT_TAG 5.0.1
                       GIT_SHALLOW ON SOURCE_SUBDIR headers-only)
  FetchContent_MakeAvailable(eigen)
  set(LIGHTKERN_EIGEN_DIR ${eigen_SOURCE_DIR})
endif()
