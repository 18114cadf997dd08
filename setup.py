"""Supplies the version and the requirements from settings.ini; pyproject.toml has the rest."""

from configparser import ConfigParser
from pathlib import Path

from setuptools import setup

parser = ConfigParser()
parser.read(Path(__file__).with_name("settings.ini"), encoding="utf-8")
settings = parser["DEFAULT"]

setup(
    version=settings["version"],
    install_requires=settings["requirements"].split(),
    extras_require={"dev": settings["dev_requirements"].split()},
)
