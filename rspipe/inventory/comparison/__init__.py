"""An inventory against an official register: reading that, pairing the two, and the layer that says what differs."""
