lockstep_library(interop USES lockfiles)
set_source_files_properties(source_names.cpp PROPERTIES COMPILE_DEFINITIONS
    "LOCKSTEP_DEFAULT_PYPI=\"${LOCKSTEP_DEFAULT_PYPI}\";LOCKSTEP_DEFAULT_CONDA=\"${LOCKSTEP_DEFAULT_CONDA}\"")
