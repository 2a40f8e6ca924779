"""Why a gate is red. All of it is computed from what the run stored, and none of it decides anything."""
