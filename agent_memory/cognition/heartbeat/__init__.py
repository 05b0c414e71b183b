"""Looks over a namespace for what deserves attention, and decides whether to speak up now."""
