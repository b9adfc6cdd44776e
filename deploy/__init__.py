"""Starting and stopping a testbed."""
