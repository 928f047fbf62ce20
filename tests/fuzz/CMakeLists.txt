# The unit tests run every target on its seeds; only scripts/fuzz, with clang, links libFuzzer.
add_library(lockstep_fuzz_targets STATIC
            archives.cpp documents.cpp languages.cpp replies.cpp targets.cpp)
target_link_libraries(lockstep_fuzz_targets PUBLIC lockstep_install)
target_compile_options(lockstep_fuzz_targets PRIVATE -O0)

add_executable(lockstep-fuzz main.cpp)
target_link_libraries(lockstep-fuzz PRIVATE lockstep_fuzz_targets)
target_link_options(lockstep-fuzz PRIVATE -fsanitize=fuzzer)
