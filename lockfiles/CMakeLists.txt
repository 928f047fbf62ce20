lockstep_library(lockfiles USES platforms LINKS deps::toml deps::yaml)
