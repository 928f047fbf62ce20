lockstep_library(resolver USES lockfiles LINKS deps::solv)
