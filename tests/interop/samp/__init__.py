"""A SAMP 0.1 manager and agent, written from the draft and sharing no code with the proxy.

Section numbers refer to draft-efstathiou-samp-agent-management-01.
"""
