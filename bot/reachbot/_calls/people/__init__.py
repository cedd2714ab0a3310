"""Changes to who is who: committing them, linking accounts, and shutting leavers out."""
