"""Listeners and viewers: logs, the progress display, videos."""
