"""Who may do what: grants, call chains, rates and redaction."""
