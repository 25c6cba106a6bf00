"""Policies for use without this package."""
