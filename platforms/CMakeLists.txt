lockstep_library(platforms USES packages EXCLUDE "^probe/")
lockstep_embed(platforms torch_builds.toml torch_builds)
lockstep_embed(platforms torch_companions.toml torch_companions)
