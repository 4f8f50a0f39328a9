"""What plugin.py builds on. It needs only the standard library, so tests run without a build."""
