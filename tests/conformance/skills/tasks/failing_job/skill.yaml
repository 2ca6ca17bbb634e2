description: Report an error.
background: true
