"""The running node: its settings, its timers and its monitoring."""
