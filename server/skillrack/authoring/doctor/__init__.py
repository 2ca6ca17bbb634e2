"""What `skillrack doctor` tries and checks."""
