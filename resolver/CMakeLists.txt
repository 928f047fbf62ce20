lockstep_library(resolver USES lockfiles)
