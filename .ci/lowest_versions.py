"""Prints a pin for the lowest declared version of each dependency: lowest_versions.py EXTRA,EXTRA"""

import re
import sys
from pathlib import Path

import tomli

project = tomli.loads((Path(__file__).parents[1] / "pyproject.toml").read_text("utf-8"))["project"]
extras = [each for name in sys.argv[1].split(",") for each in project["optional-dependencies"][name]]
for requirement in [*project["dependencies"], *extras]:
    lowest = re.match(r"([\w.-]+)>=([\d.]+)", requirement)
    if not lowest:
        sys.exit(f"pyproject.toml gives no lowest version for {requirement}")
    print(f"{lowest[1]}=={lowest[2]}", end=" ")
