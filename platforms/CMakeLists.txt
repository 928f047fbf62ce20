lockstep_library(platforms USES packages LINKS deps::toml ${CMAKE_DL_LIBS})
lockstep_embed(platforms torch_builds.toml torch_builds)
