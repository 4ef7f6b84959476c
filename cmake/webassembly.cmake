# The C library as one WebAssembly module, with none of emscripten's JavaScript: web/lightkern.js loads it.
# Eigen has no WebAssembly vectors of its own, and reaches them through emscripten's SSE headers.
target_compile_options(lightkern_objects PRIVATE -Oz -flto -msimd128 -msse2 -fno-rtti PUBLIC -fno-exceptions)
# A page waits for every byte, so only these and the int8 kernels are built for speed.
set_source_files_properties(cpp/common/product.cpp cpp/common/narrow_matrix.cpp cpp/lightrnn/network/float_layers.cpp
                            cpp/lightrnn/runtime/file/sha256.cpp PROPERTIES COMPILE_OPTIONS -Os)
# The linker optimises our code across files, but emscripten's own passes are off: conda-forge's comes with a
# wasm-opt that is too old for it, and with only the system libraries of -O0, and takes minutes to build others.
target_link_options(lightkern_objects PUBLIC -O0 -msimd128 -fno-exceptions -sSTACK_OVERFLOW_CHECK=0)

# Only what these reach is kept, which leaves out files and training.
set(exported malloc memalign free lk_last_error lk_open_bytes lk_precision lk_vocabulary_size lk_knows
    lk_separator lk_session_new lk_score_words lk_suggest lk_unfinished_word lk_generate lk_set_matching
    lk_set_memory lk_memory_new lk_memory_open_bytes lk_memory_bytes lk_memory_free lk_memory_learn
    lk_memory_forget lk_memory_clear lk_memory_has lk_memory_size)
list(TRANSFORM exported PREPEND _)
list(JOIN exported , exported)

add_executable(lightkern)
target_link_libraries(lightkern PRIVATE lightkern_objects)
set_target_properties(lightkern PROPERTIES SUFFIX .wasm LINKER_LANGUAGE CXX)
target_link_options(lightkern PRIVATE --no-entry -Wl,--strip-all,--compress-relocations -sSTANDALONE_WASM
                    -sMALLOC=emmalloc -sALLOW_MEMORY_GROWTH -sINITIAL_MEMORY=4MB -sTOTAL_STACK=1MB -sEXPORTED_FUNCTIONS=${exported})
if(LIGHTKERN_TESTS)
  target_link_options(test_int8_kernels PRIVATE -sSINGLE_FILE)
endif()

install(FILES $<TARGET_FILE:lightkern> DESTINATION .)
install(DIRECTORY web/ DESTINATION . PATTERN deno.json EXCLUDE)
install(FILES LICENSE DESTINATION licenses)
install(DIRECTORY licenses DESTINATION .)
