description: Leaves the operator a request for a new prompt.
