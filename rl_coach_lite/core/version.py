"""The package's version, which is written nowhere else."""

VERSION = "0.1.0"
