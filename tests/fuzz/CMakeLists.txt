# The unit tests run every target on its seeds; only scripts/fuzz, with clang, links libFuzzer.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
list(FILTER sources EXCLUDE REGEX "/(main|[a-z_]*_test)\\.cpp$")
add_library(lockstep_fuzz STATIC ${sources})
target_link_libraries(lockstep_fuzz PUBLIC lockstep_project)
set_target_properties(lockstep_fuzz PROPERTIES UNITY_BUILD ${LOCKSTEP_UNITY} UNITY_BUILD_BATCH_SIZE 0)
target_compile_options(lockstep_fuzz PRIVATE -O0)

add_executable(lockstep-fuzz main.cpp)
target_link_libraries(lockstep-fuzz PRIVATE lockstep_fuzz)
target_link_options(lockstep-fuzz PRIVATE -fsanitize=fuzzer)
