# Optional: without it, `lockstep bench` uses the Python runner.
set(LOCKSTEP_LIBTORCH "" CACHE PATH "Prefix that holds LibTorch 2.10.0, for the benchmark's runner")
if(NOT LOCKSTEP_LIBTORCH)
    return()
endif()

set(torch_libraries)
foreach(library torch_cpu c10)
    find_library(${library}_LIBRARY ${library} PATHS "${LOCKSTEP_LIBTORCH}/lib" NO_DEFAULT_PATH REQUIRED)
    list(APPEND torch_libraries "${${library}_LIBRARY}")
endforeach()

# With no search path of its own, it can only use a LibTorch that the loader has opened before it.
add_library(lockstep-bench-workloads MODULE workloads.cpp)
target_include_directories(lockstep-bench-workloads PRIVATE "${PROJECT_SOURCE_DIR}")
target_include_directories(lockstep-bench-workloads SYSTEM PRIVATE "${LOCKSTEP_LIBTORCH}/include"
                           "${LOCKSTEP_LIBTORCH}/include/torch/csrc/api/include")
target_link_libraries(lockstep-bench-workloads PRIVATE ${torch_libraries} ${CMAKE_DL_LIBS})
# All the work is done inside LibTorch, whose headers take long to optimise.
target_compile_options(lockstep-bench-workloads PRIVATE -O0)
set_target_properties(lockstep-bench-workloads PROPERTIES PREFIX "" SKIP_BUILD_RPATH ON
                      LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}")

add_executable(lockstep-bench-runner loader.cpp)
target_include_directories(lockstep-bench-runner PRIVATE "${PROJECT_SOURCE_DIR}")
target_link_libraries(lockstep-bench-runner PRIVATE ${CMAKE_DL_LIBS} Threads::Threads)
# A shared C++ library, loaded before LibTorch, would stand in for the environment's newer one.
target_link_options(lockstep-bench-runner PRIVATE -static-libstdc++ -static-libgcc)
add_dependencies(lockstep-bench-runner lockstep-bench-workloads)

install(TARGETS lockstep-bench-runner lockstep-bench-workloads DESTINATION libexec/lockstep)
