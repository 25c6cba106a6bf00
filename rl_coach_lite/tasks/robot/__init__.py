"""The planning robot: a tricycle that must reach a goal pose among obstacles.

Points of the plane are complex numbers here, so that turning one is a multiplication.
"""
