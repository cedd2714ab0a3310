"""The HTTP server: webhooks, the API, health, and the pages."""
