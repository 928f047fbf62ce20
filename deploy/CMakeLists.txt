lockstep_library(deploy USES bench LINKS deps::deflate deps::zlib deps::zstd)
include(slurm/embedded.cmake OPTIONAL)
