"""Ballotbank: does a verifier help or harm a self-consistency vote?"""
