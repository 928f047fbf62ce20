lockstep_library(bench USES install EXCLUDE "^(runner|peers)/")
lockstep_embed(bench suite.py suite_source)
lockstep_embed(bench runner/runner.py python_runner)
add_subdirectory(runner)
