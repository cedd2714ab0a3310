"""The older part of the audit log, in the blob store.

`moving` takes entries there, `segments` is their format, `store` reads both parts as one log, and `words` encrypts
people's words, so that a person can be erased without rewriting any blob.
"""
