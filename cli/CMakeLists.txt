lockstep_library(cli USES project LINKS deps::cli11 EXCLUDE "^main\\.cpp$")

add_executable(lockstep main.cpp)
target_link_libraries(lockstep PRIVATE lockstep_cli)
