"""From a typed query to SQL."""
