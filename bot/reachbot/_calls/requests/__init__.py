"""Calls that outlive their turn: the ledger, the job that runs each, and how each ends."""
