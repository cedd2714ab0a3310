"""Limits that tools and the core share. Times are in seconds."""

TIMEOUT = 10.0
BACKGROUND_TIMEOUT = 600.0
MOST_ROWS = 100_000
"""Of a file, a chart or a sorted list."""
LARGEST_FILE = 20 * 1024 * 1024
"""In bytes, coming in or going out."""
UNDO_WINDOW = 3600.0
