cmake_minimum_required(VERSION 3.22)
project(lockstep VERSION 0.1.0 LANGUAGES CXX)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}")

set(LOCKSTEP_DEFAULT_PYPI "" CACHE STRING "Address of the simple index that `pypi` names")
set(LOCKSTEP_DEFAULT_PYPI_FILES "" CACHE STRING "Address of the host that serves that index's files")
set(LOCKSTEP_DEFAULT_CONDA "" CACHE STRING "Address under which conda channel names are found")
option(LOCKSTEP_TESTS "Offer the unit tests" ON)
option(LOCKSTEP_UNITY "Compile each library as one file: quicker from scratch, slower per edit" OFF)
option(LOCKSTEP_WERROR "Treat compiler warnings as errors" OFF)

include(third_party/cmake/dependencies.cmake)

# Designated initialisers leave members at their defaults on purpose.
add_compile_options(-Wall -Wextra -Wpedantic -Wshadow -Wno-missing-field-initializers
                    $<$<BOOL:${LOCKSTEP_WERROR}>:-Werror>)

# Every library shares one precompiled header. <chrono> stays out: it would slow down every file.
file(CONFIGURE OUTPUT precompiled.cpp CONTENT "")
add_library(lockstep_precompiled OBJECT "${PROJECT_BINARY_DIR}/precompiled.cpp")
target_link_libraries(lockstep_precompiled PRIVATE deps::fmt Threads::Threads)
target_precompile_headers(lockstep_precompiled PRIVATE
    <algorithm> <filesystem> <functional> <map> <memory> <mutex> <optional> <set>
    <span> <string> <unordered_map> <variant> <vector> <fmt/format.h>)

# Makes the current folder's sources a library. USES names other folders, LINKS outside libraries.
function(lockstep_library name)
    cmake_parse_arguments(ARG "" "" "USES;LINKS;EXCLUDE" ${ARGN})
    file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" *.cpp)
    foreach(pattern IN LISTS ARG_EXCLUDE)
        list(FILTER sources EXCLUDE REGEX "${pattern}")
    endforeach()
    list(TRANSFORM ARG_USES PREPEND lockstep_)
    add_library(lockstep_${name} STATIC "${PROJECT_BINARY_DIR}/precompiled.cpp" ${sources})
    target_include_directories(lockstep_${name} PUBLIC "${PROJECT_SOURCE_DIR}")
    target_link_libraries(lockstep_${name} PUBLIC ${ARG_USES} deps::fmt Threads::Threads
                                           PRIVATE ${ARG_LINKS})
    if(LOCKSTEP_UNITY)
        set_target_properties(lockstep_${name} PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
        # GCC takes an included source for a header, where file-local types would be a fault.
        target_compile_options(lockstep_${name} PRIVATE $<$<CXX_COMPILER_ID:GNU>:-Wno-subobject-linkage>)
    else()
        target_precompile_headers(lockstep_${name} REUSE_FROM lockstep_precompiled)
    endif()
endfunction()

# Compiles a data file into a library as `std::string_view lockstep::embedded::<function>()`.
function(lockstep_embed name file function)
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${file}")
    file(READ "${file}" text)
    file(CONFIGURE OUTPUT "embedded_${function}.cpp" @ONLY CONTENT [[
#include <string_view>
namespace lockstep::embedded {
std::string_view @function@() { return R"lockstep_data(@text@)lockstep_data"; }
}
]])
    target_sources(lockstep_${name} PRIVATE "${CMAKE_CURRENT_BINARY_DIR}/embedded_${function}.cpp")
endfunction()

foreach(folder base packages platforms platforms/probe lockfiles resolver interop compare cache
               fetch install bench deploy project cli)
    add_subdirectory(${folder})
endforeach()
include(scripts/release/install.cmake)
if(LOCKSTEP_TESTS)
    enable_testing()
    add_subdirectory(tests EXCLUDE_FROM_ALL)
endif()
