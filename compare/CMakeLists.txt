lockstep_library(compare USES resolver interop)
