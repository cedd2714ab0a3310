"""How right and how quick the answers of the `data` domain are."""
