"""From the fitted scene to a program: exact solids, tracks that clear them, and contacts."""
