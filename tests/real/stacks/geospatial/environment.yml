name: geo
channels:
  - conda-forge
dependencies:
  - python=3.12
  # I/O
  - gdal>=3.10
  - rasterio
  - netCDF4
  - zarr
  # Analysis
  - xarray
  - dask
  - geopandas
  - pip
  - pip:
      - rioxarray
      - rasterstats
      - pystac[validation]
variables:
  GDAL_CACHEMAX: 256
