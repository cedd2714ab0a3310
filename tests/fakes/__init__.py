"""Loopback stand-ins for chat platforms, models and company services, as strict as the real ones."""
