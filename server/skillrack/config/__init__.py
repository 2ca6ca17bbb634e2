"""The operator's settings: skillrack.toml and the secrets it points to."""
