# A test program for each library, such as `test-resolver`, which links only what that library uses.
# The target `unit-tests` builds them all, and ctest runs them all.
add_subdirectory(fuzz)
add_custom_target(unit-tests)

find_package(Catch2 3 QUIET)
if(NOT Catch2_FOUND)
    # Debian 12 has only Catch2 2. scripts/test insists on the programs where Catch2 3 is installed.
    message(STATUS "Catch2 3 was not found: the unit tests are not built")
    return()
endif()

file(GLOB sources CONFIGURE_DEPENDS support/*.cpp)
add_library(test_support STATIC ${sources})
target_link_libraries(test_support PUBLIC lockstep_packages Catch2::Catch2WithMain deps::toml
                                          deps::yaml)
# Test code is compiled far more often than it is hot.
target_compile_options(test_support PUBLIC -O0)
target_precompile_headers(test_support PRIVATE
    <algorithm> <filesystem> <functional> <map> <optional> <set> <string> <vector> <fmt/format.h>
    <catch2/catch_test_macros.hpp> <catch2/generators/catch_generators_all.hpp>
    <catch2/matchers/catch_matchers_string.hpp>)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" *_test.cpp)
foreach(source IN LISTS sources)
    string(REGEX MATCH "^[a-z]+" name "${source}")
    if(NOT TARGET test-${name})
        add_executable(test-${name})
        target_link_libraries(test-${name} PRIVATE lockstep_${name} test_support)
        target_precompile_headers(test-${name} REUSE_FROM test_support)
        add_dependencies(unit-tests test-${name})
        add_test(NAME ${name} COMMAND test-${name})
    endif()
    target_sources(test-${name} PRIVATE "${source}")
endforeach()
target_link_libraries(test-platforms PRIVATE lockstep_probe)
target_link_libraries(test-lockfiles PRIVATE lockstep_probe)
set_source_files_properties(lockfiles/lock_test.cpp PROPERTIES COMPILE_DEFINITIONS
    "LOCKSTEP_SNAPSHOT=\"${CMAKE_CURRENT_SOURCE_DIR}/lockfiles/snapshot.lock\"")
