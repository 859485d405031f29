"""A site that exists only as geometry, heard through an imperfect card."""
