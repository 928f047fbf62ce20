lockstep_library(fetch USES packages cache
                 LINKS deps::curl deps::msgpack deps::simdjson
                       deps::toml deps::yaml deps::zstd ${CMAKE_DL_LIBS})
set_source_files_properties(config/addresses.cpp config/conda_configuration.cpp
    PROPERTIES COMPILE_DEFINITIONS
    "LOCKSTEP_DEFAULT_PYPI=\"${LOCKSTEP_DEFAULT_PYPI}\";LOCKSTEP_DEFAULT_CONDA=\"${LOCKSTEP_DEFAULT_CONDA}\"")
