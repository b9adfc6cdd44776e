"""`generalist`: one network that all devices share, for any number of devices and servers."""
