"""The register: many built audits as one site for a board. It reads no patient's data."""
