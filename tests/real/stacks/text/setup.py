from setuptools import setup

setup(
    name="corpus-tools",
    version="0.1",
    package_dir={"": "src"},
    py_modules=["corpus_tools"],
    install_requires=["ftfy"],
)
