lockstep_library(cli USES project bench LINKS deps::cli11 EXCLUDE "^main\\.cpp$")

add_executable(lockstep main.cpp)
target_link_libraries(lockstep PRIVATE lockstep_cli)
if(TARGET lockstep-bench-runner)
    add_dependencies(lockstep lockstep-bench-runner)
endif()
