"""Maps of routers and links, in GraphML or GML."""
