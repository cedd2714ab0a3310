"""The channel contract. `suite` joins its parts."""
