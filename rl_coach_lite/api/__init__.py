"""The Python API, a file per verb: train, evaluate, load, play, sweep, report, export."""
