"""The roles of a rig, the runners that use them, and the measuring loop."""
