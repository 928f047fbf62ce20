lockstep_library(packages USES base LINKS deps::pcre2 deps::simdjson)
lockstep_embed(packages conda/project_names.txt project_names)
