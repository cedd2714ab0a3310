"""Following a request while it waits for approval: as the organisation changes, and in a platform's own flow."""
