# cmake -S examples/cpp -B build/example -DCMAKE_BUILD_TYPE=Release && cmake --build build/example
cmake_minimum_required(VERSION 3.20)
project(match_points LANGUAGES CXX)

add_subdirectory(../.. lightkern EXCLUDE_FROM_ALL)

add_executable(match_points match_points.cpp)
# lightkern::avx2 is faster, where the CPU is known to have it. A program links only one of the two.
target_link_libraries(match_points PRIVATE lightkern::baseline)
