lockstep_library(probe USES platforms LINKS ${CMAKE_DL_LIBS})
