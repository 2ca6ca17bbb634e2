"""What `skillrack ask` needs to turn a request in words into a skill and its arguments."""
