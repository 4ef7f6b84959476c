# make runtime && cmake -S examples/c -B build/suggest -DCMAKE_PREFIX_PATH=$PWD/build/runtime && cmake --build build/suggest
cmake_minimum_required(VERSION 3.20)
project(suggest LANGUAGES C)

find_package(lightkern 0.1 REQUIRED)

add_executable(suggest suggest.c)
target_link_libraries(suggest PRIVATE lightkern::lightkern)

add_executable(suggest_static suggest.c)
target_link_libraries(suggest_static PRIVATE lightkern::static)
