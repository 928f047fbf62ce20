lockstep_library(lockfiles USES platforms)
