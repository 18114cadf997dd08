"""Supplies the version and the requirements from settings.ini; pyproject.toml has the rest."""

from configparser import ConfigParser
from pathlib import Path

from setuptools import setup

parser = ConfigParser()
parser.read(Path(__file__).with_name("settings.ini"), encoding="utf-8")
settings = parser["DEFAULT"]
extras = {
    key.removesuffix("_requirements"): names.split()
    for key, names in settings.items()
    if key.endswith("_requirements")
}
extras["dev"] = [name for names in extras.values() for name in names]

setup(
    version=settings["version"],
    install_requires=settings["requirements"].split(),
    extras_require=extras,
)
