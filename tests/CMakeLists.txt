add_subdirectory(fuzz)

find_package(Catch2 3 QUIET)
if(NOT Catch2_FOUND)
    # Debian 12 has only Catch2 2. scripts/test insists on the program where Catch2 3 is installed.
    add_custom_target(lockstep-tests
        COMMAND "${CMAKE_COMMAND}" -E echo "Catch2 3 was not found: the unit tests are not built")
    return()
endif()

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *_test.cpp support/*.cpp)
add_executable(lockstep-tests ${sources})
target_link_libraries(lockstep-tests PRIVATE lockstep_cli lockstep_fuzz_targets deps::toml deps::yaml
                                             Catch2::Catch2WithMain)
# Test code is compiled far more often than it is hot.
target_compile_options(lockstep-tests PRIVATE -O0)
target_precompile_headers(lockstep-tests PRIVATE
    <algorithm> <filesystem> <functional> <map> <optional> <set> <string> <vector> <fmt/format.h>
    <catch2/catch_test_macros.hpp> <catch2/generators/catch_generators_all.hpp>
    <catch2/matchers/catch_matchers_string.hpp>)
set_source_files_properties(lockfiles/lock_test.cpp PROPERTIES COMPILE_DEFINITIONS
    "LOCKSTEP_SNAPSHOT=\"${CMAKE_CURRENT_SOURCE_DIR}/lockfiles/snapshot.lock\"")
