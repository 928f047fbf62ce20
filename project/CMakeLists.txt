lockstep_library(project USES compare bench deploy)
