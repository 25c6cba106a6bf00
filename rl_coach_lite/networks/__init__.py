"""Networks, described once and run by NumPy (to act) and Keras (to learn)."""
