"""Wire formats, their stubs, and the one place that opens a channel or a server."""
