"""One module per real thing, each filling a role of `rig.roles`."""
