"""Calls from several clients while the skills, the grants and the workers change under them."""
