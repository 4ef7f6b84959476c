# Sets LIGHTKERN_JSON_DIR, which holds nlohmann/json.hpp: from the nlohmann-json package, else the system,
# else a download.
find_package(Python QUIET COMPONENTS Interpreter)
find_path(LIGHTKERN_JSON_DIR nlohmann/json.hpp
          HINTS ${CMAKE_PREFIX_PATH} ${Python_SITEARCH}
          PATH_SUFFIXES nlohmann_json/include NO_CMAKE_FIND_ROOT_PATH)
if(NOT LIGHTKERN_JSON_DIR)
  include(FetchContent)
  FetchContent_Declare(json GIT_REPOSITORY https://github.com/nlohmann/json.git GIT_TAG v3.12.0
                       GIT_SHALLOW ON SOURCE_SUBDIR headers-only)
  FetchContent_MakeAvailable(json)
  set(LIGHTKERN_JSON_DIR ${json_SOURCE_DIR}/single_include)
endif()
