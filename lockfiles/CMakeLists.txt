lockstep_library(lockfiles USES platforms LINKS deps::toml deps::yaml)
set_source_files_properties(foreign/locks/source_names.cpp PROPERTIES COMPILE_DEFINITIONS
    "LOCKSTEP_DEFAULT_PYPI=\"${LOCKSTEP_DEFAULT_PYPI}\";LOCKSTEP_DEFAULT_CONDA=\"${LOCKSTEP_DEFAULT_CONDA}\"")
