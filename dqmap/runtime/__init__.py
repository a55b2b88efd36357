"""Runs Mappers over splits and publishes what they wrote. It knows nothing of rules."""
