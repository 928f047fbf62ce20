lockstep_library(interop USES lockfiles)
foreach(address LOCKSTEP_DEFAULT_PYPI LOCKSTEP_DEFAULT_PYPI_FILES LOCKSTEP_DEFAULT_CONDA)
    set_property(SOURCE import/locations.cpp APPEND PROPERTY
                 COMPILE_DEFINITIONS "${address}=\"${${address}}\"")
endforeach()
