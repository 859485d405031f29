"""The survey page and the live map: aiohttp, and plain files in static/."""
