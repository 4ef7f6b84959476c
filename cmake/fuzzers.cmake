# One libFuzzer program for each file in tests/fuzz/native, under ASan and UBSan. tools/fuzz_runtime.py runs them.
set(sanitizers -fsanitize=address,undefined -fno-sanitize-recover=all)
target_compile_options(lightkern_objects PUBLIC -O1 -g1 -fsanitize=fuzzer-no-link ${sanitizers})

file(GLOB fuzzer_sources CONFIGURE_DEPENDS tests/fuzz/native/*.cpp)
foreach(source IN LISTS fuzzer_sources)
  cmake_path(GET source STEM name)
  add_executable(fuzz_${name} ${source})
  target_link_libraries(fuzz_${name} PRIVATE lightkern_objects)
  target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer ${sanitizers})
endforeach()
target_compile_definitions(fuzz_loader PRIVATE
                           LIGHTKERN_TINY_MODEL="${PROJECT_SOURCE_DIR}/tests/python/lightrnn/format-1.safetensors")
