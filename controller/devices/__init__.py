"""The `devices` problem: data shares and transmit powers per device."""
