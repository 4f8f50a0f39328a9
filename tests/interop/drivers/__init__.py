"""Starts and drives the outside software that the proxy is tested against."""
