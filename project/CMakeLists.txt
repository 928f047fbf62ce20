lockstep_library(project USES resolver install)
