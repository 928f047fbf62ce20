lockstep_library(install USES lockfiles fetch)
