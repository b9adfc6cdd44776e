"""The processes of servers, cells and the relay, and what starts them."""
