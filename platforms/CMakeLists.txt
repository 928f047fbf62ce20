lockstep_library(platforms USES packages LINKS deps::toml ${CMAKE_DL_LIBS})
