"""The audit log: what is written to it, and how it is searched, sealed and verified."""
