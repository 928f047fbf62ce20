lockstep_library(cache USES base)
