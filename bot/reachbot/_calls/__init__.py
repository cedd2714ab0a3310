"""The one door that every call passes, and all that becomes of a call behind it. Start at `dispatcher`."""
