"""The one door that every call passes: confirmations, approvals, the ledger and the executor."""
