"""Trust region policy optimization, on single paths and on the vine."""
