"""Certificates, attacks and audits."""
