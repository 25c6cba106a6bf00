"""Presets: their type, how they are found, and how flags change them."""
