lockstep_library(deploy USES install LINKS deps::deflate deps::zstd)
lockstep_embed(deploy slurm/job.sh job_machinery)
lockstep_embed(deploy slurm/scaling.py scaling_program)
