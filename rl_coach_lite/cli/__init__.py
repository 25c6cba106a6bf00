"""The `coach` command: flags in, calls down, prints."""
