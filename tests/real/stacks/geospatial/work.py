"""Reprojects a raster, which needs the data of PROJ and GDAL, and passes it through formats."""

import subprocess

import geopandas
import numpy
import rasterstats
import rioxarray
import xarray
from osgeo import gdal
from shapely import box

gdal.UseExceptions()
axes = {"y": numpy.linspace(48, 47, 50), "x": numpy.linspace(8, 9, 50)}
field = xarray.DataArray(numpy.full((50, 50), 7.0), axes, name="rain").rio.write_crs(4326)
field.rio.to_raster("rain.tif")
subprocess.run(["gdalwarp", "-q", "-t_srs", "EPSG:32632", "rain.tif", "utm.tif"], check=True)
assert gdal.Open("utm.tif").ReadAsArray().max() == 7
assert rioxarray.open_rasterio("utm.tif").rio.crs.to_epsg() == 32632
geopandas.GeoSeries([box(8.4, 47.4, 8.6, 47.6)], crs=4326).to_crs(32632).to_file("area.gpkg")
assert rasterstats.zonal_stats(geopandas.read_file("area.gpkg"), "utm.tif")[0]["mean"] == 7
field.to_netcdf("rain.nc", engine="netcdf4")
xarray.open_dataset("rain.nc", chunks={"x": 10}).to_zarr("rain.zarr")
assert xarray.open_zarr("rain.zarr").rain.mean().compute() == 7
