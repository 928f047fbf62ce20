lockstep_library(base LINKS deps::archive deps::bzip2 deps::crypto deps::deflate deps::simdjson
                            deps::toml deps::yaml deps::inflate deps::zlib deps::zstd)
set_source_files_properties(program.cpp PROPERTIES
                            COMPILE_DEFINITIONS "LOCKSTEP_VERSION=\"${PROJECT_VERSION}\"")
lockstep_embed(base html.css page_style)
