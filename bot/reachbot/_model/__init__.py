"""The client of language models, and embeddings."""
