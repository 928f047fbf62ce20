name: video
channels:
  - conda-forge
dependencies:
  - python=3.12
  - ffmpeg
  - conda-forge::pytorch=2.10.0=cpu*
  - pip
  - pip:
      - av
      - moviepy
      - einops
      - diffusers[torch]
