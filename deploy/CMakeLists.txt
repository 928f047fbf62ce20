lockstep_library(deploy USES bench LINKS deps::zlib deps::zstd)
