lockstep_library(packages USES base LINKS deps::simdjson)
