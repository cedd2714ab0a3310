"""How long a tool may take unless it says otherwise, in seconds."""

TIMEOUT = 10.0
BACKGROUND_TIMEOUT = 600.0
