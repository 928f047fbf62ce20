lockstep_library(install USES lockfiles fetch)
lockstep_embed(install source/backend_step.py backend_step)
lockstep_embed(install source/finish_wheel.py finish_wheel)
