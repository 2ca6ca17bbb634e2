"""Help for the authors of skills: `skillrack check`, `skillrack test` and `skillrack doctor`."""
