description: Reports its progress three times.
