"""Times lockstep beside other tools, through bench/peers/run. See docs/concepts/speed.md."""

PYTHON = "3.12"
CONDA_SET = "pytorch=2.10.0=cpu_mkl*"
CUDA_SET = ["torch==2.10.0", "numpy"]
WHEEL_SET = ["torch==2.10.0", "transformers", "jupyterlab"]
MODEL_SET = [*CUDA_SET, "transformers"]
SCIENCE_SET = ["numpy", "scipy", "pandas", "scikit-learn", "matplotlib", "sympy", "networkx"]
GROUP_SETS = {"dev": ["jupyterlab"], "models": ["transformers"]}
# Each boto3 needs a botocore of its own day, so this rules out the newest 300 or more.
BACKTRACKING_SET = ["boto3", "botocore==1.40.39"]
RECORDED_PAGE = "pypi/recorded.html"


class BenchError(Exception):
    pass
