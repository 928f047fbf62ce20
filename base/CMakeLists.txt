lockstep_library(base LINKS deps::archive deps::bzip2 deps::crypto deps::deflate deps::simdjson
                            deps::toml deps::yaml deps::zlib deps::zstd)
set_source_files_properties(program.cpp PROPERTIES
                            COMPILE_DEFINITIONS "LOCKSTEP_VERSION=\"${PROJECT_VERSION}\"")
lockstep_embed(base html.css page_style)

# ISA-L inflates a stream twice as fast as zlib, which decides how long CUDA wheels take.
find_path(isal_INCLUDE_DIR isa-l/igzip_lib.h)
find_library(isal_LIBRARY isal)
if(isal_INCLUDE_DIR AND isal_LIBRARY)
    target_include_directories(lockstep_base SYSTEM PRIVATE "${isal_INCLUDE_DIR}")
    target_link_libraries(lockstep_base PRIVATE "${isal_LIBRARY}")
    set_source_files_properties(archive/inflate.cpp PROPERTIES COMPILE_DEFINITIONS LOCKSTEP_HAS_ISAL)
endif()
