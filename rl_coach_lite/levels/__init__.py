"""Level managers, directives, transforms and the runner that steps them in this process."""
