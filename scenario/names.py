"""Names that a scenario and a live testbed share."""

CONTROLLER = "controller"
RELAY = "net-relay"
