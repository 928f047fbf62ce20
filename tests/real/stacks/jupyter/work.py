"""Runs a notebook in a kernel, and has JupyterLab serve its page with both kinds of extension."""

import json
import socket
import subprocess
import sys
import time
import urllib.request

import jupytext
import papermill

CELL = "# %%\nimport pandas, sys\npandas.Series([1, 2]).plot()\nprint(sys.prefix, end='')"
jupytext.write(jupytext.reads(CELL, "py:percent"), "plot.ipynb")
ran = papermill.execute_notebook(
    "plot.ipynb", "ran.ipynb", kernel_name="python3", language="python"
)
printed, figure = ran.cells[0].outputs
assert printed.text == sys.prefix and "image/png" in figure.data

with socket.create_server(("127.0.0.1", 0)) as probe:
    port = probe.getsockname()[1]
options = ["--no-browser", "--allow-root", "--ip=127.0.0.1", "--IdentityProvider.token="]
with subprocess.Popen(["jupyter", "lab", f"--port={port}", *options]) as server:
    try:
        while server.poll() is None:
            with socket.socket() as client:
                if client.connect_ex(("127.0.0.1", port)) == 0:
                    break
            time.sleep(0.2)
        page = urllib.request.urlopen(f"http://127.0.0.1:{port}/lab").read().decode()
        kernels = json.load(urllib.request.urlopen(f"http://127.0.0.1:{port}/api/kernelspecs"))
    finally:
        server.terminate()
assert "jupyterlab-manager" in page and "jupyter-matplotlib" in page
assert "python3" in kernels["kernelspecs"]
