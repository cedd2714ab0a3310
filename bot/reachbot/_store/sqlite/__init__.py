"""The default store: one file, safe for several processes on one machine."""
