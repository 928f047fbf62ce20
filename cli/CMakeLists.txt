lockstep_library(cli USES project LINKS deps::cli11 EXCLUDE "^main\\.cpp$")

add_executable(lockstep main.cpp)
# The loader searches libraries in this order, and most symbols are the first one's.
target_link_libraries(lockstep PRIVATE $<$<CXX_COMPILER_ID:GNU>:stdc++> lockstep_cli)
# RPATH, unlike RUNPATH, comes before the LD_LIBRARY_PATH that a cluster's modules set.
target_link_options(lockstep PRIVATE LINKER:--disable-new-dtags)
if(TARGET lockstep-bench-runner)
    add_dependencies(lockstep lockstep-bench-runner)
endif()
